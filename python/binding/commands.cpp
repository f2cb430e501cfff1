// The commands. Each returns its JSON keys, with the text that the program prints as "_text".
#include "schema/commands.hpp"
#include "runner.hpp"
#include "schema/result_text.hpp"

namespace cuelbo::python {
namespace {

using schema::device_line;
using schema::to_text;
using Path = std::filesystem::path;

template <class Result>
nb::object keys_of(const Result& result) {
  nb::object keys = to_python(json::describe(result));
  keys["_text"] = to_text(result) + device_line(result.placement);
  return keys;
}

/// Adds what JSON cannot hold.
nb::object with_handles(nb::object keys, const Fit& fit) {
  keys["_handle"] = fit;
  keys["q"] = fit.q.dim() == 0 ? nb::none() : nb::cast(fit.q);
  for (const NamedTable& own : fit.tables) keys["tables"][nb::cast(own.name)] = own.table;
  return keys;
}

nb::object run_fit(Runner& runner, const Model& model, const nb::dict& given) {
  const FitOptions options = settings_of(Scope::fit, given).fit;
  const Fit result = runner.run([&](Context& context) { return fit(context, model, options); });
  return with_handles(keys_of(result), result);
}

nb::object run_compare(Runner& runner, const std::vector<Model>& models, const nb::dict& given) {
  const FitOptions options = settings_of(Scope::compare, given).fit;
  const Comparison ranked =
      runner.run([&](Context& context) { return compare(context, models, options); });
  nb::object keys = keys_of(ranked);
  keys["_warnings"] = schema::warnings_of(ranked);
  for (std::size_t i = 0; i < models.size(); ++i) {
    const Fit& fit = ranked.models[i].fit;
    with_handles(keys["models"][i], fit)["_text"] = to_text(fit) + device_line(fit.placement);
  }
  return keys;
}

nb::object run_estimate(Runner& runner, const Model& model, const Approximation& q,
                        const nb::dict& given) {
  const EstimateOptions o = settings_of(Scope::estimate, given).estimate;
  const Estimate e = runner.run([&](Context& context) { return estimate(context, model, q, o); });
  nb::object keys = to_python(json::describe(o.bound, e));
  keys["_text"] = to_text(model, q, o.bound, e) + device_line(e.placement);
  keys["_warnings"] = schema::warnings_of(e);
  return keys;
}

nb::object run_variance(Runner& runner, const Model& model, const Approximation& q,
                        const nb::dict& given) {
  const VarianceOptions o = settings_of(Scope::variance, given).variance;
  return keys_of(runner.run([&](Context& context) { return variance(context, model, q, o); }));
}

template <class Work>
nb::object keys_of_sweep(Runner& runner, const Work& work) {
  const Sweep result = runner.run(work);
  schema::require_a_fitted_model(result);
  return keys_of(result);
}

nb::object run_sweep(Runner& runner, const Table& table, const std::string& call,
                     const nb::dict& given) {
  const schema::Settings s = settings_of(schema::scope_of("sweep"), given);
  return keys_of_sweep(runner, [&](Context& c) { return schema::sweep_call(c, table, call, s); });
}

nb::object run_sweep_calls(Runner& runner, const Table& table,
                           const std::vector<std::string>& calls, const nb::dict& given) {
  const SweepOptions o = settings_of(Scope::sweep | Scope::rows, given).sweep;
  return keys_of_sweep(runner, [&](Context& c) { return sweep_calls(c, table, calls, o); });
}

nb::object run_sweep_models(Runner& runner, const std::vector<Model>& models,
                            const nb::dict& given) {
  const SweepOptions o = settings_of(Scope::sweep, given).sweep;
  return keys_of_sweep(runner, [&](Context& context) { return sweep(context, models, o); });
}

nb::object run_sweep_each(Runner& runner, const nb::callable& build, std::vector<std::string> names,
                          const nb::dict& given) {
  const SweepOptions o = settings_of(Scope::sweep, given).sweep;
  const ModelSeries series{
      names.size(),
      [&](std::size_t i) { return run_locked([&] { return nb::cast<Model>(build(i)); }); },
      std::move(names)};
  return keys_of_sweep(runner, [&](Context& context) { return sweep_each(context, series, o); });
}

template <class Data>
nb::object run_score(Runner& runner, const Fit& fit, const Data& data, const nb::dict& given) {
  const ScoreOptions o = settings_of(schema::scope_of("score"), given).score;
  const Scores scores = runner.run([&](Context& context) {
    if constexpr (std::is_same_v<Data, Table>) {
      return score(context, fit, data, o);
    } else {
      return score_file(context, fit, data, o);
    }
  });
  nb::object keys = keys_of(scores);
  keys["table"] = scores.table;
  keys["strangest"] = scores.strangest;
  return keys;
}

nb::object run_weights(Runner& runner, nb::handle array, const nb::dict& given) {
  AnyArray values;
  if (!nb::try_cast(array, values, /*convert=*/false) || values.ndim() != 1)
    throw InputError("log weights must be contiguous float64, with one dimension");
  WeightsOptions options = settings_of(Scope::weights | Scope::file, given).weights;
  options.memory = values.device_type() == nb::device::cpu::value ? Memory::host : Memory::device;
  return keys_of(runner.run([&](Context& c) { return weights(c, span_of(values), options); }));
}

nb::object run_weights_of_column(Runner& runner, const Table& table, std::string_view column,
                                 const nb::dict& given) {
  const std::int64_t k = settings_of(Scope::weights, given).weights.k;
  return keys_of(runner.run([&](Context& context) { return weights(context, table, column, k); }));
}

}  // namespace

void bind_commands(nb::module_& module) {
  nb::class_<Fit>(module, "Fit")
      .def("save", save_fit)
      .def("require_same_unknowns", schema::require_same_unknowns);
  module.def("load_fit", [](const Path& path) {
    const Fit fit = load_fit(path);
    return with_handles(keys_of(fit), fit);
  });
  module.def("fit", run_fit);
  module.def("compare", run_compare);
  module.def("estimate", run_estimate);
  module.def("variance", run_variance);
  module.def("sweep", run_sweep);
  module.def("sweep_calls", run_sweep_calls);
  module.def("sweep_models", run_sweep_models);
  module.def("sweep_each", run_sweep_each);
  module.def("score", run_score<Table>);
  module.def("score_file", run_score<Path>);
  module.def("weights", run_weights);
  module.def("weights_of_column", run_weights_of_column);
}

}  // namespace cuelbo::python
