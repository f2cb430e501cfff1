// A fit's draws, its predictions and its report.
#include "runner.hpp"
#include "schema/data_plots.hpp"
#include "schema/report.hpp"
#include "schema/report_plots.hpp"
#include "schema/result_text.hpp"

namespace cuelbo::python {
namespace {

nb::object run_draws(const Fit& fit, const nb::dict& given) {
  const DrawsOptions options = settings_of(Scope::draws, given).draws;
  const PosteriorDraws draws = run_unlocked([&] { return posterior_draws(fit, options); });
  return nb::make_tuple(draws.table, draws.ess, draws.reliable);
}

nb::object run_pointwise(const Model& model, const Fit& fit, const nb::dict& given) {
  const DrawsOptions options = settings_of(Scope::draws, given).draws;
  return to_numpy(run_unlocked([&] { return pointwise_log_likelihood(model, fit, options); }));
}

template <class Data>
nb::object run_predict(Runner& runner, const Fit& fit, const Data& data, const nb::dict& given) {
  PredictOptions options = settings_of(schema::scope_of("predict"), given).predict;
  options.most_kept = 0;
  Predictions result = runner.run([&](Context& context) {
    if constexpr (std::is_same_v<Data, Table>) {
      return predict(context, fit, data, options);
    } else {
      return predict_file(context, fit, data, options);
    }
  });
  const Table table = std::exchange(result.table, {});
  nb::object keys = to_python(json::describe(result));
  keys["predictions"] = table;
  keys["_text"] = schema::to_text(result, schema::head_of(table));
  return keys;
}

/// `shown` is the place of the fit whose data are drawn. `comparison` holds a comparison's own keys
/// as JSON, or is empty for one fit.
void run_report(Runner& runner, const std::vector<Fit>& fits, std::size_t shown,
                const std::optional<Model>& model, const std::optional<Table>& table,
                const std::string& comparison, const std::string& text,
                const std::vector<std::string>& warnings, const std::filesystem::path& path) {
  schema::require_reports();
  runner.run([&](Context& context) {
    const Fit& fit = fits.at(shown);
    schema::Report report{
        .name = comparison.empty() ? "fit" : "compare",
        .arguments = {},
        .result = comparison.empty() ? json::describe(fit) : json::Json::parse(comparison),
        .plots = model ? schema::plots_of(context, *model, fit, 0) : schema::plots_of(fit),
        .text = text,
        .warnings = warnings};
    for (std::size_t i = 0; !comparison.empty() && i < fits.size(); ++i)
      report.result["models"][i].update(json::describe(fits[i]));
    report.plots.update(
        schema::data_plots(context, model ? &*model : nullptr, fit, table ? &*table : nullptr, 0));
    schema::write_report(std::move(report), path);
    return true;
  });
}

}  // namespace

void bind_posterior(nb::module_& module) {
  module.def("posterior_draws", run_draws);
  module.def("pointwise_log_likelihood", run_pointwise);
  module.def("observed_response",
             [](const Model& model) { return to_numpy(observed_response(model)); });
  module.def("predict", run_predict<Table>);
  module.def("predict_file", run_predict<std::filesystem::path>);
  module.def("report", run_report, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace cuelbo::python
