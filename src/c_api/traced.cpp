// A traced model's values and terms.
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "c_api/builder.hpp"
#include "c_api/handles.hpp"
#include "cuelbo/names.hpp"
#include "models/traced/node.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_value* cuelbo_number(cuelbo_builder* builder, double number) {
  return trace_value(__func__, builder, [&] { return traced::Value(number); });
}

cuelbo_value* cuelbo_data(cuelbo_builder* builder, const char* name, const double* values,
                          size_t count) {
  return trace_value(__func__, builder, [&] {
    return traced::data(non_null(name, "the name"), array(values, count, "values"));
  });
}

cuelbo_value* cuelbo_column(cuelbo_builder* builder, const cuelbo_table* table, const char* name) {
  return trace_value(__func__, builder,
                     [&] { return traced::column(unwrap(table), non_null(name, "the name")); });
}

cuelbo_value* cuelbo_unknown(cuelbo_builder* builder, const char* kind, const char* name,
                             size_t size) {
  using traced::Builder;
  static constexpr std::array<std::string_view, 5> kKinds{"real", "positive", "simplex", "ordered",
                                                          "correlation_root"};
  static constexpr std::array kDeclare{&Builder::real, &Builder::positive, &Builder::simplex,
                                       &Builder::ordered, &Builder::correlation_root};
  return trace_value(__func__, builder, [&] {
    const std::string_view wanted = non_null(kind, "the kind");
    for (size_t i = 0; i < kKinds.size(); ++i) {
      if (kKinds[i] == wanted)
        return (builder->model.*kDeclare[i])(non_null(name, "the name"), size);
    }
    throw InputError(fmt::format("there is no kind of unknown {}{}", detail::in_quotes(wanted),
                                 detail::suggest(wanted, kKinds)));
  });
}

cuelbo_value* cuelbo_interval(cuelbo_builder* builder, const char* name, double low, double high,
                              size_t size) {
  return trace_value(__func__, builder, [&] {
    return builder->model.interval(non_null(name, "the name"), low, high, size);
  });
}

cuelbo_value* cuelbo_tuned(cuelbo_builder* builder, const char* name, const double* start,
                           size_t size, int positive) {
  return trace_value(__func__, builder, [&] {
    const auto declare = positive != 0 ? &traced::Builder::tuned_positive : &traced::Builder::tuned;
    return (builder->model.*declare)(non_null(name, "the name"),
                                     copy_numbers(start, size, "start"));
  });
}

cuelbo_value* cuelbo_apply(cuelbo_builder* builder, const char* name,
                           cuelbo_value* const* arguments, size_t count) {
  return trace_value(__func__, builder, [&] {
    const std::string quoted = detail::in_quotes(non_null(name, "the name"));
    std::vector<schema::TracedOperand> operands;
    for (const cuelbo_value* own : array(arguments, count, "arguments")) {
      operands.push_back(
          builder->operand(own, fmt::format("argument {} of {}", operands.size() + 1, quoted)));
    }
    return schema::apply_by_name(name, operands);
  });
}

/// For the Fortran module: "element" with indices from 1, in its refusals too.
extern "C" CUELBO_API cuelbo_value* cuelbo_detail_element(cuelbo_builder* builder, cuelbo_value* x,
                                                          cuelbo_value* indices) {
  return trace_value("cuelbo", builder, [&] {
    const traced::Value from = builder->value(x, "the vector");
    const traced::Value chosen = builder->value(indices, "the index");
    if (!chosen.node()->is_data()) return from[chosen];  // which refuses it
    for (detail::Index i = 0; i < chosen.node()->size; ++i) {
      const double index = chosen.node()->at(i);
      if (index >= 1 && index <= static_cast<double>(from.size()) && index == std::floor(index))
        continue;
      throw InputError(fmt::format("index {} is out of range for {}, whose indices are 1 to {}",
                                   index, detail::describe(from), from.size()));
    }
    return from[chosen - 1];
  });
}

cuelbo_value* cuelbo_likelihood(cuelbo_builder* builder, const char* name, cuelbo_value* predictor,
                                cuelbo_value* const* extras, size_t count, cuelbo_value* trials) {
  return trace_value(__func__, builder, [&] {
    Likelihood which{};
    parse(non_null(name, "the name"), which);
    const traced::Value linear = builder->value(predictor, "the predictor");
    const std::vector<traced::Value> others = builder->values(extras, count, "the extras");
    if (trials == nullptr) return traced::likelihood(which, linear, others);
    return traced::likelihood(which, linear, others, builder->value(trials, "the trials"));
  });
}

cuelbo_status cuelbo_value_size(cuelbo_builder* builder, cuelbo_value* value, size_t* size) {
  return trace(__func__, builder,
               [&] { *non_null(size, "size") = builder->value(value, "the value").size(); });
}

cuelbo_status cuelbo_scan(cuelbo_builder* builder, cuelbo_value** state, size_t count, size_t steps,
                          cuelbo_step_function step, void* user) {
  const auto advance = [&](const std::vector<traced::Value>& present) {
    std::vector<cuelbo_value*> handles(count);
    for (size_t i = 0; i < count; ++i) handles[i] = builder->keep(present[i]);
    if (const int code = step(handles.data(), count, user))
      throw StoppedByCaller(CUELBO_CALLBACK_FAILED, code);
    return builder->values(handles.data(), count, "the next state");
  };
  return trace(__func__, builder, [&] {
    non_null(step, "the step function");
    const auto before = traced::scan(builder->values(state, count, "the state"), steps, advance);
    for (size_t i = 0; i < count; ++i) state[i] = builder->keep(before[i]);
  });
}

cuelbo_status cuelbo_prior(cuelbo_builder* builder, cuelbo_value* x, cuelbo_value* distribution) {
  return trace(__func__, builder, [&] {
    const traced::Value unknown = builder->value(x, "x");
    builder->model.prior(unknown, builder->distribution(distribution, "the prior"));
  });
}

cuelbo_status cuelbo_prior_term(cuelbo_builder* builder, cuelbo_value* log_density) {
  return trace(__func__, builder,
               [&] { builder->model.prior(builder->value(log_density, "the log density")); });
}

cuelbo_status cuelbo_observe(cuelbo_builder* builder, cuelbo_value* y, cuelbo_value* distribution) {
  return trace(__func__, builder, [&] {
    const traced::Value observed = builder->value(y, "y");
    builder->model.observe(observed, builder->distribution(distribution, "the likelihood"));
  });
}

cuelbo_status cuelbo_observe_term(cuelbo_builder* builder, cuelbo_value* y,
                                  cuelbo_value* log_density, int discrete) {
  return trace(__func__, builder, [&] {
    const traced::Value observed = builder->value(y, "y");
    builder->model.observe(observed, builder->value(log_density, "the log density"), discrete != 0);
  });
}

cuelbo_status cuelbo_report(cuelbo_builder* builder, const char* name, cuelbo_value* value) {
  return trace(__func__, builder, [&] {
    builder->model.report(non_null(name, "the name"), builder->value(value, "the value"));
  });
}
