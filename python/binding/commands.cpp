// The commands. Each returns its JSON keys, with the text that the program prints as "_text".
#include "cli/device_text.hpp"
#include "cli/estimate_text.hpp"
#include "cli/fit_text.hpp"
#include "cli/sweep_text.hpp"
#include "runner.hpp"
#include "schema/bound_settings.hpp"

namespace cuelbo::python {
namespace {

using cli::to_text;
using Path = std::filesystem::path;

nb::object keys_with_text(const json::Json& tree, const std::string& text) {
  nb::object keys = to_python(tree);
  keys["_text"] = text + cli::device_line(tree);
  return keys;
}

template <class Result>
nb::object keys_of(const Result& result) {
  return keys_with_text(json::describe(result), to_text(result));
}

void attach(nb::handle keys, const Fit& fit) {
  keys["_text"] = to_text(fit) + cli::device_line(json::placed(fit.placement, {}));
  keys["_handle"] = fit;
  keys["q"] = fit.q.dim() == 0 ? nb::none() : nb::cast(fit.q);
  for (const NamedTable& own : fit.tables) keys["tables"][nb::cast(own.name)] = own.table;
}

nb::object keys_of(const Fit& fit) {
  nb::object keys = to_python(json::describe(fit));
  attach(keys, fit);
  return keys;
}

Bound read_bound(Options& given, Bound::Kind otherwise, std::optional<std::int64_t> k) {
  return detail::choose_bound(given.find<Bound::Kind>("bound").value_or(otherwise), k, "",
                              [&](const char* setting) { return given.find<double>(setting); });
}

FitOptions read_fit_options(Options given) {
  FitOptions o;
  given.read("family", o.family);
  given.read("family_size", o.family_size);
  given.read("seed", o.seed);
  given.read("optimiser", o.optimiser);
  given.read("batch_rows", o.batch_rows);
  given.read("target_error", o.target_error);
  given.read("max_samples", o.max_samples);
  given.read("max_iterations", o.max_iterations);
  given.read("coverage", o.coverage);
  given.read("rate", o.training.rate);
  given.read("round_steps", o.training.round_steps);
  given.read("warm_up", o.training.warm_up);
  given.read("gradient", o.training.gradient);
  given.read("validation", o.training.validation);
  given.read("checkpoint", o.training.checkpoint);
  given.read("checkpoint_seconds", o.training.checkpoint_seconds);
  const auto k = given.find<std::int64_t>("k");
  detail::set_bound(o, k, read_bound(given, Bound::Kind::elbo, k));
  given.finish("a fit");
  return o;
}

nb::object run_fit(Runner& runner, const Model& model, const std::optional<Approximation>& start,
                   const std::optional<Table>& predict, nb::dict given) {
  FitOptions options = read_fit_options(Options(std::move(given)));
  options.start = start;
  options.predict = predict;
  return keys_of(runner.run([&](Context& context) { return fit(context, model, options); }));
}

nb::object run_compare(Runner& runner, const std::vector<Model>& models, nb::dict given) {
  const FitOptions options = read_fit_options(Options(std::move(given)));
  const Comparison ranked =
      runner.run([&](Context& context) { return compare(context, models, options); });
  nb::object keys = keys_of(ranked);
  for (std::size_t i = 0; i < models.size(); ++i) attach(keys["models"][i], ranked.models[i].fit);
  return keys;
}

nb::object run_estimate(Runner& runner, const Model& model, const Approximation& q,
                        nb::dict options) {
  Options given(std::move(options));
  EstimateOptions o;
  given.read("gradient", o.gradient);
  given.read("samples", o.samples);
  given.read("seed", o.seed);
  given.read("sampling", o.sampling);
  given.read("scrambles", o.scrambles);
  given.read("exact_entropy", o.exact_entropy);
  given.read("split", o.split);
  given.read("curve", o.curve);
  given.read("batch_rows", o.batch_rows);
  given.read("batches", o.batches);
  given.read("temperature", o.temperature);
  const auto k = given.find<std::int64_t>("k");
  o.bound =
      read_bound(given, k || o.curve ? Bound::Kind::importance_weighted : Bound::Kind::elbo, k);
  given.finish("an estimate");
  const Estimate e = runner.run([&](Context& context) { return estimate(context, model, q, o); });
  return keys_with_text(json::describe(o.bound, e), to_text(model, q, o.bound, e));
}

nb::object run_variance(Runner& runner, const Model& model, const Approximation& q,
                        nb::dict options) {
  Options given(std::move(options));
  VarianceOptions o;
  given.read("gradient", o.gradients);
  given.read("k", o.ks);
  given.read("sampling", o.samplings);
  given.read("samples", o.samples);
  given.read("repeats", o.repeats);
  given.read("seed", o.seed);
  given.finish("variance at a given q");
  return keys_of(runner.run([&](Context& context) { return variance(context, model, q, o); }));
}

SweepOptions read_sweep_options(Options& given, std::string_view what) {
  SweepOptions o;
  given.read("seed", o.seed);
  given.read("top", o.top);
  given.read("target_error", o.target_error);
  given.read("drop_missing", o.model.drop_missing);
  given.read("csv", o.csv);
  given.read("checkpoint", o.checkpoint);
  given.read("checkpoint_seconds", o.checkpoint_seconds);
  given.finish(what);
  return o;
}

nb::object run_sweep(Runner& runner, const Table& table, const std::string& call,
                     nb::dict options) {
  Options given(std::move(options));
  Repeats repeats{call};
  given.read("responses", repeats.responses);
  given.read("by", repeats.by);
  if (!repeats.responses.empty() || !repeats.by.empty()) {
    const SweepOptions o = read_sweep_options(given, "a repeated model");
    return keys_of(runner.run([&](Context& c) { return sweep_repeats(c, table, repeats, o); }));
  }
  Subsets subsets{call};
  given.read("force", subsets.force);
  given.read("force_all", subsets.force_all);
  given.read("max_terms", subsets.max_terms);
  given.read("likelihoods", subsets.likelihoods);
  given.read("prior_scales", subsets.prior_scales);
  given.read("search", subsets.search);
  if (const auto text = given.find<std::string>("model_prior")) parse(*text, subsets.model_prior);
  const SweepOptions o = read_sweep_options(given, "a sweep");
  return keys_of(runner.run([&](Context& c) { return sweep_subsets(c, table, subsets, o); }));
}

nb::object run_sweep_calls(Runner& runner, const Table& table,
                           const std::vector<std::string>& calls, nb::dict options) {
  Options given(std::move(options));
  const SweepOptions o = read_sweep_options(given, "a list of models");
  return keys_of(runner.run([&](Context& c) { return sweep_calls(c, table, calls, o); }));
}

nb::object run_sweep_models(Runner& runner, const std::vector<Model>& models, nb::dict options) {
  Options given(std::move(options));
  const SweepOptions o = read_sweep_options(given, "a list of models");
  return keys_of(runner.run([&](Context& context) { return sweep(context, models, o); }));
}

template <class Data>
nb::object run_score(Runner& runner, const Fit& fit, const Data& data, nb::dict options) {
  Options given(std::move(options));
  ScoreOptions o;
  given.read("k", o.k);
  given.read("seed", o.seed);
  given.read("false_alarms", o.false_alarms);
  given.read("refine", o.refine);
  given.read("columns", o.columns);
  given.read("top", o.top);
  given.read("drop_missing", o.drop_missing);
  given.read("csv", o.csv);
  given.read("encoding", o.encoding);
  given.finish("scores");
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

nb::object run_weights(Runner& runner, nb::handle given, std::int64_t k) {
  AnyArray values;
  if (!nb::try_cast(given, values, /*convert=*/false) || values.ndim() != 1)
    throw InputError("log weights must be contiguous float64, with one dimension");
  const WeightsOptions options{
      k, values.device_type() == nb::device::cpu::value ? Memory::host : Memory::device};
  return keys_of(runner.run([&](Context& c) { return weights(c, span_of(values), options); }));
}

}  // namespace

void bind_commands(nb::module_& module) {
  nb::class_<Fit>(module, "Fit").def("save", save_fit);
  module.def("load_fit", [](const Path& path) { return keys_of(load_fit(path)); });
  module.def("fit", run_fit, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg());
  module.def("compare", run_compare);
  module.def("estimate", run_estimate);
  module.def("variance", run_variance);
  module.def("sweep", run_sweep);
  module.def("sweep_calls", run_sweep_calls);
  module.def("sweep_models", run_sweep_models);
  module.def("score", run_score<Table>);
  module.def("score_file", run_score<Path>);
  module.def("weights", run_weights);
  module.def("weights_of_column",
             [](Runner& runner, const Table& table, std::string_view column, std::int64_t k) {
               return keys_of(runner.run([&](Context& c) { return weights(c, table, column, k); }));
             });
}

}  // namespace cuelbo::python
