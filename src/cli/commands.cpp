#include "cli/commands.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/require.hpp"
#include "schema/commands.hpp"
#include "schema/data_plots.hpp"
#include "schema/report_plots.hpp"
#include "schema/result_text.hpp"

namespace cuelbo::cli {
namespace {

using json::describe;
using json::Json;
using schema::to_text;

/// The result's keys follow the `first` ones.
template <class Result>
Output output_of(const Result& result, Json first = {}) {
  Json keys = describe(result);
  if (!first.is_null()) {
    first.update(keys);
    keys = std::move(first);
  }
  return {.json = std::move(keys), .text = to_text(result), .placement = result.placement};
}

Output run_fit(Invocation& run) {
  const detail::FrontEndOptions& wanted = run.settings.front_end;
  const FitOptions& options = run.settings.fit;
  const Model model = run.load_models().front();
  const Fit result = run.with_progress([&] { return fit(run.context(), model, options); });
  run.warn(result.warnings);
  if (!wanted.save.empty()) save_fit(result, wanted.save);
  if (!wanted.csv.empty()) {
    const bool first = wanted.table.empty() && !result.tables.empty();
    write_table(result.table(first ? result.tables[0].name : wanted.table), wanted.csv);
  }
  Output output = output_of(result);
  if (options.predict && wanted.csv.empty())
    output.text += "\n" + to_text(result.table("predictions"));
  if (wanted.gap) {
    const Gap gap = explain_gap(run.context(), model, result, options.seed);
    output.json["gap"] = describe(gap);
    output.text += "\n" + to_text(gap);
  }
  if (!wanted.draws.empty()) {
    const PosteriorDraws draws = posterior_draws(result, {.seed = options.seed});
    write_table(draws.table, wanted.draws);
    output.text +=
        fmt::format("\nThe {} draws are worth {:.0f} independent ones, and are {}.\n",
                    draws.table.rows(), draws.ess, draws.reliable ? "reliable" : "NOT RELIABLE");
  }
  if (!wanted.report.empty()) {
    output.plots = schema::plots_of(run.context(), model, result, options.seed);
    output.plots.update(
        schema::data_plots(run.context(), &model, result, &run.reported_table(), options.seed));
  }
  return output;
}

Output run_compare(Invocation& run) {
  const std::vector<Model> models = run.load_models();
  const Comparison result =
      run.with_progress([&] { return compare(run.context(), models, run.settings.fit); });
  run.warn(schema::warnings_of(result));
  Output output = output_of(result);
  if (run.settings.front_end.report.empty()) return output;
  const auto best = std::ranges::min_element(result.models, {}, &ComparedModel::rank);
  output.plots = schema::plots_of(best->fit);
  output.plots.update(schema::data_plots(
      run.context(), &models[static_cast<std::size_t>(best - result.models.begin())], best->fit,
      &run.reported_table(), run.settings.fit.seed));
  return output;
}

Output run_predict(Invocation& run) {
  const Fit fit = run.load_saved_fit();
  PredictOptions options = run.settings.predict;
  // With a file to take the rows, a long run keeps none of them.
  if (run.settings.front_end.json && options.csv.empty())
    options.most_kept = std::numeric_limits<std::int64_t>::max();
  Table first_rows;
  if (options.csv.empty()) {
    options.each_part = [&](const Table& part) {
      if (first_rows.rows() == 0) first_rows = schema::head_of(part);
    };
  }
  const Predictions result =
      run.with_progress([&] { return predict_file(run.context(), fit, run.line.data, options); });
  run.warn(result.warnings);
  Output output{
      .json = describe(result), .text = to_text(result, first_rows), .placement = result.placement};
  output.plots = schema::plots_of(result);
  if (first_rows.rows() > 0 && std::cmp_less(first_rows.rows(), result.rows))
    output.text += "--csv FILE writes them all.\n";
  return output;
}

Output run_sweep(Invocation& run) {
  schema::Settings& settings = run.settings;
  const std::filesystem::path& list = settings.front_end.models;
  if (run.line.operands.empty() == list.empty()) throw InputError("give a MODEL, or --models FILE");
  settings.sweep.sharing = run.sharing();
  for (std::string& response : settings.repeats.responses) std::erase(response, '`');
  const Table table = run.load_table();
  const auto work = [&] {
    if (list.empty())
      return schema::sweep_call(run.context(), table, run.line.operands[0], settings);
    const auto calls = detail::for_option("--models", [&] { return read_calls(list); });
    return sweep_calls(run.context(), table, calls, settings.sweep);
  };
  const Sweep result = run.with_progress(work, "; with --checkpoint, a sweep can resume");
  if (result.resumed > 0) {
    run.note(fmt::format("{} models were resumed from {}.", result.resumed,
                         settings.sweep.checkpoint.string()));
  }
  run.warn(result.warnings);
  schema::require_a_fitted_model(result);
  return output_of(result);
}

Output run_score(Invocation& run) {
  const detail::FrontEndOptions& wanted = run.settings.front_end;
  const Fit fit = run.load_saved_fit();
  std::vector<double> scores;
  std::vector<double> errors;
  // A dropped row keeps its place, as null.
  const auto lengthen = [&](std::size_t rows) {
    for (std::vector<double>* list : {&scores, &errors}) list->resize(rows, std::nan(""));
  };
  schema::ScorePeaks peaks;
  ScoreOptions options = run.settings.score;
  options.each_part = [&](const Table& part) {
    if (!wanted.report.empty()) peaks.add(part);
    if (!wanted.json) return;
    for (std::size_t i = 0; const double row : part.numbers("row")) {
      lengthen(static_cast<std::size_t>(row));
      scores.back() = part.numbers("score")[i];
      errors.back() = part.numbers("se")[i++];
    }
  };
  const Scores result =
      run.with_progress([&] { return score_file(run.context(), fit, run.line.data, options); });
  run.warn(result.warnings);
  Output output = output_of(result);
  output.plots = peaks.plots();
  if (wanted.json) lengthen(static_cast<std::size_t>(result.rows + result.dropped_rows));
  output.json["scores"] = scores;
  output.json["scores_se"] = errors;
  return output;
}

Output run_estimate(Invocation& run) {
  const EstimateOptions& options = run.settings.estimate;
  const std::vector<double>& probabilities = run.settings.front_end.probabilities;
  const Model model = run.load_models().front();
  const Approximation q = probabilities.empty() ? run.load_approximation(model)
                                                : Approximation::categorical({probabilities});
  const Estimate result = estimate_shared(run.context(), model, q, options, run.sharing());
  run.warn(schema::warnings_of(result));
  Json keys{{"model", model.info().call},
            {"rows", model.info().observations.rows},
            {"dropped_rows", model.info().observations.dropped_rows}};
  keys.update(describe(options.bound, result));
  return {.json = std::move(keys),
          .text = to_text(model, q, options.bound, result),
          .placement = result.placement};
}

Output run_variance(Invocation& run) {
  const Model model = run.load_models().front();
  const auto fit_first = [&] {
    const Fit fitted = fit(run.context(), model, run.settings.fit);
    if (!fitted.converged()) run.warn({"The fit did not converge, so q is not at the optimum."});
    return fitted.q;
  };
  const Approximation q =
      run.settings.front_end.q.empty() ? fit_first() : run.load_approximation(model);
  const VarianceReport result = variance(run.context(), model, q, run.settings.variance);
  return output_of(result, {{"model", model.info().call}});
}

Output run_weights(Invocation& run) {
  const std::string& column = run.line.operands[0];
  const WeightsSummary result =
      weights(run.context(), run.load_table(), column, run.settings.weights.k);
  run.warn(result.warnings);
  return output_of(result, {{"column", column}});
}

Output run_devices(Invocation& /*run*/) {
  const std::vector<DeviceInfo> found = devices();
  Json keys{{"devices", describe(found)}};
  return {.json = std::move(keys), .text = to_text(found)};
}

constexpr const char* kCallHelp = R"call(A call such as "logistic(y ~ a + b)")call";
constexpr Command::Operand kOneModel{.name = "MODEL", .help = kCallHelp};

constexpr auto kCommands = std::to_array<Command>({
    {"fit", "Fit a model and estimate its evidence", run_fit, kOneModel},
    {"compare",
     "Rank models of the same observations by their evidence",
     run_compare,
     {.name = "MODEL", .help = kCallHelp, .least = 2, .most = -1}},
    {"sweep",
     "Fit and rank many models at once",
     run_sweep,
     {.name = "MODEL", .help = "A call, every subset of whose terms is tried", .least = 0}},
    {"predict", "Predict new rows from a saved fit", run_predict},
    {"score", "Say which rows are strange to a fitted vae", run_score},
    {"estimate", "Estimate a bound and its gradient at a saved fit", run_estimate, kOneModel},
    {"variance", "Compare gradient estimators on the same draws", run_variance, kOneModel},
    {"weights",
     "Reduce log weights that were computed elsewhere",
     run_weights,
     {.name = "COLUMN", .help = "Holds log p(x, z) - log q(z) at draws of q, in order"}},
    {"devices", "List the CPU and the GPUs", run_devices},
});

}  // namespace

std::span<const Command> commands() { return kCommands; }

}  // namespace cuelbo::cli
