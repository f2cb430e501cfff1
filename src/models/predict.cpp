// Predictions from a fit, for a table or for a file that comes a part at a time.
#include "models/predict.hpp"

#include <fmt/format.h>

#include "core/dispatcher.hpp"
#include "core/findings.hpp"
#include "cuelbo/posterior.hpp"
#include "data/csv_fields.hpp"
#include "data/table_parts.hpp"
#include "models/gp/process_rows.hpp"
#include "models/groups/group_rows.hpp"
#include "models/laws/laws.hpp"
#include "models/mixed/mixed_predictions.hpp"
#include "models/mlp/mlp_rows.hpp"

namespace cuelbo {
namespace detail {
namespace {

const Design& design_for_predictions(const Fit& fit) {
  if (fit.predictive && fit.model.design) return *fit.model.design;
  throw InputError(fmt::format(
      "this fit of {} cannot predict. That takes a regression, with or without groups, a gp or an "
      "mlp. If it is one of those, it was saved in version 1 of the format, so fit it again",
      fit.model.call));
}

/// Gathers the results of the parts that it is given.
class PredictionRun {
 public:
  PredictionRun(Session& session, const Fit& fit, const PredictOptions& options, Index most_kept)
      : session_(session),
        fit_(fit),
        design_(design_for_predictions(fit)),
        options_(options),
        most_kept_(most_kept) {}

  [[nodiscard]] std::vector<std::string> inputs() const { return design_.inputs(); }

  void add(const TableData& table, const Append& append) {
    // Few enough for their draws to stay small, and for an interrupt to be heard soon.
    constexpr std::size_t kRowsAtOnce = 2048;
    static_cast<void>(design_.find_inputs(table));
    const Rows usable(table, design_.inputs(/*for_new_rows=*/true), options_.drop_missing);
    result_.dropped_rows += static_cast<Index>(usable.dropped());
    for (std::size_t first = 0; first < usable.size(); first += kRowsAtOnce) {
      const auto some =
          std::span(usable.kept()).subspan(first, std::min(kRowsAtOnce, usable.size() - first));
      const Table results =
          predict_some(table, Rows(table, {some.begin(), some.end()}, {}, std::nullopt));
      if (append || options_.each_part) {
        const Table whole = joined(pick_rows(table, some), results, /*first_keeps_names=*/false);
        if (append) append_csv(whole, result_.rows == 0, append);
        if (options_.each_part) options_.each_part(whole);
      }
      result_.rows += size_of(some);
      result_.rows <= most_kept_ ? kept_.push_back(results) : kept_.clear();
      session_.advance(size_of(some));
    }
  }

  Predictions finish() && {
    if (result_.rows == 0) throw InputError("there are no rows to predict");
    // In pairs, so that no row is copied more than a few times.
    for (std::size_t gap = 1; gap < kept_.size(); gap *= 2) {
      for (std::size_t i = 0; i + gap < kept_.size(); i += 2 * gap)
        kept_[i] = stacked(kept_[i], std::exchange(kept_[i + gap], {}));
    }
    if (!kept_.empty()) result_.table = kept_[0];
    Findings findings;
    if (!(fit_.sample ? fit_.draws_reliable : fit_.log_evidence.reliable))
      findings.add(doubt::kPredictionsFromPoorDraws);
    Verdict verdict = findings.judge();
    result_.coverage = options_.coverage;
    result_.reliable = verdict.evidence;
    result_.warnings = std::move(verdict.warnings);
    result_.findings = std::move(verdict.findings);
    return std::move(result_);
  }

 private:
  Table predict_some(const TableData& table, const Rows& rows) {
    const Table results =
        !fit_.predictive->likelihood
            ? classify_rows(session_, fit_, table, rows, options_.seed)
            : summarise_rows(session_.backend(),
                             draw_rows(session_, fit_, table, rows, options_.seed),
                             size_of(rows.kept()), options_.coverage);
    for (const auto& column : results.data().columns) {
      const auto bad =
          std::ranges::find_if(column->numbers, [](double x) { return !std::isfinite(x); });
      if (bad == column->numbers.end()) continue;
      throw InputError(fmt::format(
          "row {}: its prediction is too large to represent; it lies far outside the fitted rows",
          number_of(table, rows.kept()[to_size(bad - column->numbers.begin())])));
    }
    std::vector<double> numbers;
    numbers.reserve(rows.size());
    for (const std::size_t place : rows.kept())
      numbers.push_back(static_cast<double>(number_of(table, place)));
    return joined(Table().add_numbers("row", std::move(numbers)), results, true);
  }

  static std::size_t number_of(const TableData& table, std::size_t place) {
    return (table.origin ? table.origin->rows_before : 0) + place + 1;
  }

  Session& session_;
  const Fit& fit_;
  const Design& design_;
  const PredictOptions& options_;
  Index most_kept_;
  std::vector<Table> kept_;
  Predictions result_;
};

/// `feed` gives the run its rows.
Predictions run_predictions(
    Context& context, const Fit& fit, const PredictOptions& options, Index most_kept,
    const std::function<void(Session&, PredictionRun&, const Append&)>& feed) {
  check_options(options);
  const auto describe = [&] {
    const std::string kind = fit.predictive ? fit.predictive->kind : "";
    return Workload{.need = Need{Device::cpu, "most of a prediction is the host's work",
                                 /*has_no_kernel=*/kind != "gp" && kind != "mlp"}};
  };
  return context.dispatcher().run(describe, [&](Session& session) {
    PredictionRun run(session, fit, options, most_kept);
    Predictions result;
    const auto work = [&](const Append& append) {
      feed(session, run, append);
      result = std::move(run).finish();
    };
    options.csv.empty() ? work({}) : write_atomically(options.csv, work);
    return result;
  });
}

}  // namespace

RowDraws draw_rows(Session& session, const Fit& fit, const TableData& table, const Rows& rows,
                   std::uint64_t seed) {
  const std::string& kind = fit.predictive->kind;
  Predictive::require_sound(!fit.model.design->columns.empty());
  const Design& design = *fit.model.design;
  LawPointer law = law_of(fit);
  RowDraws draws = [&] {
    if (kind == "gp") return draw_process_rows(session, fit, table, rows, seed);
    if (kind == "mlp") return draw_perceptron_rows(session, fit, table, rows, seed);
    if (kind == "groups") return draw_grouped_rows(fit, table, rows, seed);
    if (kind == "mixed") return draw_mixed_rows(fit, table, rows, seed);
    Predictive::require_sound(kind == "regression");
    return draw_regression_rows(fit, table, rows, size_of(design.columns) * law->outputs());
  }();
  draws.law = std::move(law);
  draws.classes = design.classes;
  return draws;
}

}  // namespace detail

Predictions predict(Context& context, const Fit& fit, const Table& table,
                    const PredictOptions& options) {
  using namespace detail;
  return run_predictions(context, fit, options, static_cast<Index>(table.rows()),
                         [&](Session& session, PredictionRun& run, const Append& append) {
                           session.begin("predicting");
                           if (table.rows() > 0) run.add(table.data(), append);
                         });
}

Predictions predict_file(Context& context, const Fit& fit, const std::filesystem::path& path,
                         const PredictOptions& options) {
  using namespace detail;
  return run_predictions(
      context, fit, options, options.most_kept,
      [&](Session& session, PredictionRun& run, const Append& append) {
        session.begin("predicting");
        read_parts(path, {.encoding = options.encoding}, run.inputs(),
                   [&](const TableData& part, std::size_t /*expected*/) { run.add(part, append); });
      });
}

}  // namespace cuelbo
