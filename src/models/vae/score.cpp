#include "cuelbo/score.hpp"

#include <fmt/format.h>

#include <numeric>
#include <set>

#include "base/atomic_file.hpp"
#include "base/text.hpp"
#include "core/dispatcher.hpp"
#include "core/findings.hpp"
#include "core/options.hpp"
#include "data/csv_fields.hpp"
#include "data/table_parts.hpp"
#include "models/vae/row_estimator.hpp"

namespace cuelbo {
namespace detail {
namespace {

const Autoencoder& network_of(const Fit& fit) {
  if (fit.network && fit.model.design) return *fit.network;
  throw InputError(fmt::format("score needs the fit of a vae, and this is of {}", fit.model.call));
}

RowEstimateOptions check_scoring(const ScoreOptions& options) {
  check_options(options);
  return {.seed = options.seed,
          .bound_draws = options.refine ? kGapDraws : 0,
          .refine = options.refine,
          .score_draws = options.k};
}

/// Turns a table, a part at a time, into results.
class RowScorer {
 public:
  RowScorer(Session& session, const Fit& fit, const ScoreOptions& options)
      : network_(network_of(fit)),
        design_(*fit.model.design),
        options_(options),
        wanted_(check_scoring(options)),
        ordinary_(network_.ordinary.at(options.refine ? 1 : 0)),
        estimator_(session, network_, wanted_),
        rounding_(session.backend().single() ? 0x1p-23 : 0x1p-52),
        used_(design_.inputs()) {
    set_threshold();
  }

  [[nodiscard]] const std::vector<std::string>& used() const { return used_; }

  /// It has no columns if every row was dropped.
  Table add(const TableData& part) {
    const std::set<const Column*> used = design_.find_inputs(part);
    std::vector<std::size_t> complete(part.rows);
    std::iota(complete.begin(), complete.end(), 0);
    for (const std::string& name : options_.drop_missing ? used_ : std::vector<std::string>()) {
      const Column& column = part.column(name);
      std::erase_if(complete, [&](std::size_t row) { return column.is_missing(row); });
    }
    const Index first_row = result_.rows + result_.dropped_rows;
    result_.dropped_rows += static_cast<Index>(part.rows - complete.size());
    if (complete.empty()) return {};

    const Rows rows(part, std::move(complete), used_, false);
    const RowMatrix encoded = encode(design_, network_.features, part, rows);
    const RowEstimates a = estimator_.estimate(encoded, result_.rows);
    gaps_.add(a, wanted_);
    Table numbered;
    numbered.add_numbers("row", each(a, [&](std::size_t i) {
                           return first_row + static_cast<Index>(rows.kept()[i]) + 1;
                         }));
    const Table passed = pick_rows(
        part, rows.kept(), [&](std::string_view name) { return !used.contains(part.find(name)); });
    const Table results =
        with_labels(joined(numbered, passed, /*first_keeps_names=*/true), describe(a, encoded));
    keep_strangest(results);
    if (options_.each_part) options_.each_part(results);
    return results;
  }

  Scores finish() && {
    if (result_.rows == 0)
      throw InputError("no rows are left after dropping those with missing values");
    result_.figures = gaps_.figures();
    if (result_.unreliable > 0) {
      findings_.add(options_.refine || options_.k < 100 ? doubt::kUnevenWeightsOfRows
                                                        : doubt::kUnevenWeightsOfUnrefinedRows,
                    {{"count", result_.unreliable}, {"rows", result_.rows}});
    }
    if (static_cast<double>(result_.alarms) >
        20 + 10 * result_.false_alarms * static_cast<double>(result_.rows)) {
      findings_.add(doubt::kManyAlarms);
    }
    Verdict verdict = findings_.judge();
    result_.warnings = std::move(verdict.warnings);
    result_.findings = std::move(verdict.findings);
    return std::move(result_);
  }

 private:
  template <class F>
  static std::vector<double> each(const RowEstimates& a, const F& f) {
    std::vector<double> values(a.scored.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(f(i));
    return values;
  }

  /// A new ordinary row is as likely to take any rank among the validation rows as any other.
  void set_threshold() {
    const auto ranks = static_cast<double>(ordinary_.size() + 1);
    const double above = std::max(std::floor(options_.false_alarms * ranks + 1e-9), 1.0);
    result_.threshold = ordinary_[ordinary_.size() - static_cast<std::size_t>(above)];
    result_.false_alarms = above / ranks;
    if (result_.false_alarms <= options_.false_alarms + 1e-12) return;
    findings_.add(doubt::kFewValidationRows,
                  {{"rows", ordinary_.size()}, {"rate", result_.false_alarms}});
  }

  Table describe(const RowEstimates& a, const RowMatrix& encoded) {
    const auto score = [&](std::size_t i) { return -a.scored[i].log_mean_weight; };

    const double enough = std::clamp(static_cast<double>(options_.k) / 2, 10.0, 20.0);
    const std::vector<double> reliable = each(a, [&](std::size_t i) {
      // Rounding makes huge log weights equal, which would pass for a perfect q.
      return a.scored[i].ess >= enough && std::abs(score(i)) * rounding_ < 0.05 &&
             encoded.row(static_cast<Index>(i)).cwiseAbs().maxCoeff() < kWildest;
    });
    const std::vector<double> alarms =
        each(a, [&](std::size_t i) { return score(i) > result_.threshold; });
    result_.rows += size_of(alarms);
    result_.alarms += std::ranges::count(alarms, 1);
    result_.unreliable += std::ranges::count(reliable, 0);
    Table table;
    table.add_numbers("score", each(a, score))
        .add_numbers("se",
                     each(a,
                          [&](std::size_t i) {
                            return std::sqrt(log_mean_weight(a.scored[i], options_.k).variance);
                          }))
        .add_numbers("ess", each(a, [&](std::size_t i) { return a.scored[i].ess; }))
        .add_numbers("reliable", reliable)
        .add_numbers("p_value", each(a,
                                     [&](std::size_t i) {
                                       const auto as_strange =
                                           ordinary_.end() -
                                           std::ranges::lower_bound(ordinary_, score(i));
                                       return static_cast<double>(as_strange + 1) /
                                              static_cast<double>(ordinary_.size() + 1);
                                     }))
        .add_numbers("alarm", alarms);
    add_contributions(a, table);
    for (Index unit = 0; unit < a.codes.rows(); ++unit)
      table.add_numbers(fmt::format("z{}", unit + 1), flatten(a.codes.row(unit)));
    if (!options_.refine) return table;
    return table.add_numbers("elbo", each(a, [&](std::size_t i) { return a.encoded[i].mean; }))
        .add_numbers("refined_elbo", each(a, [&](std::size_t i) { return a.refined[i].mean; }));
  }

  void add_contributions(const RowEstimates& a, Table& table) const {
    const std::vector<Feature>& features = network_.features;
    const std::size_t named = std::min(to_size(options_.columns), features.size());
    std::vector<std::vector<std::string>> names(named);
    std::vector<std::vector<double>> excesses(named);
    std::vector<std::pair<double, std::size_t>> order(features.size());
    for (const auto& surprisals : a.surprisals.colwise()) {
      for (std::size_t j = 0; j < order.size(); ++j)
        order[j] = {features[j].typical - surprisals[static_cast<Index>(j)], j};
      std::ranges::partial_sort(order, order.begin() + static_cast<Index>(named));
      for (std::size_t place = 0; place < named; ++place) {
        const Expression& e = design_.predictors[order[place].second].expression;
        names[place].push_back(e.kind == Expression::Kind::column ? e.name : label_of(e));
        excesses[place].push_back(-order[place].first);
      }
    }
    for (std::size_t place = 0; place < named; ++place) {
      table.add_text(fmt::format("column{}", place + 1), names[place])
          .add_numbers(fmt::format("excess{}", place + 1), std::move(excesses[place]));
    }
  }

  Table highest(const Table& table) const {
    const std::vector<double>& scores = table.numbers("score");
    std::vector<std::size_t> order(scores.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return scores[i]; });
    order.resize(std::min(order.size(), to_size(options_.top)));
    return pick_rows(table.data(), order);
  }
  void keep_strangest(const Table& results) {
    result_.strangest = highest(stacked(result_.strangest, highest(results)));
  }

  const Autoencoder& network_;
  const Design& design_;
  const ScoreOptions& options_;
  RowEstimateOptions wanted_;
  const std::vector<double>& ordinary_;
  RowEstimator estimator_;
  double rounding_;
  std::vector<std::string> used_;
  GapTotals gaps_;
  Findings findings_;
  Scores result_;
};

Workload scoring_workload(const Fit& fit, double rows, const ScoreOptions& options) {
  constexpr double kDrawsAtOnce = 0x1p15;
  const Autoencoder& network = network_of(fit);
  const double draws = rows * static_cast<double>(options.k);
  return {.operations = draws * forward_cost(shapes_between(network.decoder_widths())),
          .waits = 1 + draws / kDrawsAtOnce};
}

Scores score_table(Session& session, const Fit& fit, const Table& table,
                   const ScoreOptions& options) {
  RowScorer scorer(session, fit, options);
  if (table.rows() == 0) throw InputError("there are no rows to score");
  session.begin("scoring", static_cast<Index>(table.rows()));
  const Table rows = scorer.add(table.data());
  Scores scores = std::move(scorer).finish();
  if (!options.csv.empty()) write_table(rows, options.csv);
  scores.table = rows;
  return scores;
}

/// Sets `begun` once rows have been handed over.
Scores score_parts(Session& session, const Fit& fit, const std::filesystem::path& path,
                   const ScoreOptions& options, bool& begun) {
  RowScorer scorer(session, fit, options);
  const ReadOptions reading{.encoding = options.encoding};
  Scores scores;
  const auto run = [&](const Append& append) {
    bool headed = false;
    read_parts(path, reading, scorer.used(), [&](const TableData& part, std::size_t expected_rows) {
      if (part.origin->rows_before == 0)
        session.begin("scoring", static_cast<Index>(expected_rows));
      const Table rows = scorer.add(part);
      begun = true;
      if (append && rows.rows() > 0) append_csv(rows, !std::exchange(headed, true), append);
    });
    scores = std::move(scorer).finish();
  };
  if (options.csv.empty()) {
    run({});
  } else {
    write_atomically(options.csv, run);
  }
  return scores;
}

}  // namespace
}  // namespace detail

Scores score(Context& context, const Fit& fit, const Table& table, const ScoreOptions& options) {
  using namespace detail;
  return context.dispatcher().run(
      [&] { return scoring_workload(fit, static_cast<double>(table.rows()), options); },
      [&](Session& session) { return score_table(session, fit, table, options); });
}

Scores score_file(Context& context, const Fit& fit, const std::filesystem::path& path,
                  const ScoreOptions& options) {
  using namespace detail;
  bool begun = false;
  const auto describe = [&]() -> Workload {
    constexpr double kFieldBytes = 6;
    if (begun) return {.need = Need{Device::cuda, "scoring has begun"}};
    std::error_code unknown;
    const auto bytes = static_cast<double>(std::filesystem::file_size(path, unknown));
    if (unknown) return {.need = Need{Device::cpu, "a stream's length is not known"}};
    return scoring_workload(
        fit, bytes / kFieldBytes / static_cast<double>(network_of(fit).columns()), options);
  };
  return context.dispatcher().run(
      describe, [&](Session& session) { return score_parts(session, fit, path, options, begun); });
}

}  // namespace cuelbo
