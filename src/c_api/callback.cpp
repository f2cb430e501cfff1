#include "cuelbo/callback.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "c_api/handles.hpp"
#include "c_api/options.hpp"
#include "c_api/result.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

namespace {

/// Checked before names are made up for the unknowns, which could otherwise exhaust memory.
constexpr size_t kMostUnknowns = size_t{1} << 20;

std::vector<std::string> names_for(size_t dim, std::vector<std::string> names) {
  detail::require_between<size_t>("dim", dim, 1, kMostUnknowns);
  if (names.empty()) {
    for (size_t i = 1; i <= dim; ++i) names.push_back(fmt::format("z{}", i));
  }
  if (names.size() != dim)
    throw InputError(fmt::format("there are {} names for {} unknowns", names.size(), dim));
  return names;
}

Callback callback_of(cuelbo_density_function evaluate, void* user, size_t dim,
                     const cuelbo_options* options) {
  non_null(evaluate, "the callback");
  Callback callback = settings_of(Scope::callback, options).callback;
  callback.names = names_for(dim, std::move(callback.names));
  callback.evaluate = [=](const Draws& d) {
    const cuelbo_draws draws{d.count, d.dim, d.z, d.log_density, d.gradient, d.stream, d.sets};
    const int code = evaluate(&draws, user);
    if (code != 0) throw StoppedByCaller(CUELBO_CALLBACK_FAILED, code);
  };
  return callback;
}

DataSet data_set_of(const cuelbo_options* options) {
  if (options == nullptr) return {};
  const auto& given = options->values;
  for (const auto& [name, value] : given) {
    if (name == "name" || name == "start" || name == "observations" || name == "response" ||
        name == "discrete")
      continue;
    throw InputError(fmt::format(
        "a data set takes only name, start, observations, response and discrete, not {}",
        detail::in_quotes(schema::spell(name, schema::FrontEnd::c))));
  }
  Callback own = settings_of(Scope::callback, options).callback;
  DataSet set{.start = std::move(own.start)};
  if (given.contains("name")) set.name = std::move(own.name);
  if (given.contains("observations")) set.observations = std::move(own.observations);
  return set;
}

}  // namespace

cuelbo_status cuelbo_model_from_callback(cuelbo_density_function evaluate, void* user, size_t dim,
                                         const cuelbo_options* options, cuelbo_model** model) {
  return create(__func__, model,
                [&] { return make_callback_model(callback_of(evaluate, user, dim, options)); });
}

cuelbo_status cuelbo_models_from_callback(cuelbo_density_function evaluate, void* user, size_t dim,
                                          const cuelbo_options* options,
                                          cuelbo_options* const* sets, size_t count,
                                          cuelbo_model** models) {
  return create_models(__func__, models, count, [&] {
    std::vector<DataSet> all(count);
    for (size_t i = 0; sets != nullptr && i < count; ++i) {
      all[i] = detail::for_option(fmt::format("data set {} of {}", i + 1, count),
                                  [&] { return data_set_of(sets[i]); });
    }
    return make_callback_models(callback_of(evaluate, user, dim, options), all);
  });
}

cuelbo_status cuelbo_check_gradient(cuelbo_context* context, const cuelbo_model* model,
                                    const double* z, size_t dim, const cuelbo_options* options,
                                    cuelbo_result** result) {
  return create(__func__, result, [&] {
    const double tolerance = settings_of(Scope::check_gradient, options).front_end.tolerance;
    return describe(check_gradient(unwrap(context), unwrap(model), array(z, dim, "z"), tolerance));
  });
}
