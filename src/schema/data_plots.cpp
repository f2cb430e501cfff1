#include "schema/data_plots.hpp"

#include <numeric>

#include "base/variates.hpp"
#include "core/dispatcher.hpp"
#include "core/pointwise.hpp"
#include "core/predictive.hpp"
#include "data/table_parts.hpp"
#include "formula/design.hpp"
#include "formula/likelihood_traits.hpp"
#include "formula/response.hpp"
#include "infer/leave_one_out.hpp"
#include "models/catalogue.hpp"
#include "models/predict.hpp"

namespace cuelbo::detail {
namespace {

using json::Json;

constexpr std::size_t kMostRowsDrawn = 2000;

Rows rows_to_draw(const TableData& table, const Formula& formula) {
  Rows all(table, columns_in_use(formula.call, formula.terms), true);
  if (formula.call.weights) {
    std::vector<std::size_t> counted;
    for (std::size_t i = 0;
         const double weight : evaluate_numbers(*formula.call.weights, table, all)) {
      if (weight > 0) counted.push_back(all.kept()[i]);
      ++i;
    }
    all = Rows(table, std::move(counted), {}, std::nullopt);
  }
  const std::size_t count = std::min(all.size(), kMostRowsDrawn);
  std::vector<std::size_t> some(count);
  for (std::size_t i = 0; i < count; ++i) some[i] = all.kept()[i * all.size() / count];
  return {table, std::move(some), {}, std::nullopt};
}

class DataPlots {
 public:
  DataPlots(Session& session, const Fit& fit, const TableData& table, std::uint64_t seed)
      : session_(session),
        fit_(fit),
        design_(*fit.model.design),
        table_(table),
        seed_(seed),
        formula_(parse_model_call(fit.model.call), table),
        rows_(rows_to_draw(table, formula_)),
        draws_(draw_rows(session, fit, table, rows_, seed)),
        traits_(draws_.law->traits),
        response_(read_values()) {
    if (formula_.call.trials) draws_.trials = evaluate_numbers(*formula_.call.trials, table, rows_);
    predictors_.resize(draws_.weights.size() * draws_.law->outputs(), size_of(response_));
    for (Index row = 0; row < predictors_.cols(); ++row)
      predictors_.col(row) = draws_.predictors(row);
  }

  [[nodiscard]] bool has_mean() const { return design_.classes.empty(); }
  /// Simulated rows would be neither censored nor repeated.
  [[nodiscard]] bool has_replicates() const {
    return !formula_.call.censored && !formula_.call.weights;
  }

  [[nodiscard]] Json fitted() const {
    Json plot{{"response", fit_.model.observations.response},
              {"rows", fit_.model.observations.rows},
              {"is_share", traits_.support.takes_trials},
              {"coverage", fit_.coverage},
              {"y", shares(response_)}};
    const Vector means = predictors_.transpose() * draws_.weights;
    const Column* along = column_to_follow(means);
    if (along == nullptr) {
      plot["x"] = flatten(means.unaryExpr([&](double eta) {
        return traits_.untransform(kernels::inverse_link(traits_.link, eta));
      }));
      return plot;
    }
    constexpr Index kPoints = 100;
    const std::vector<double> x = rows_.pick(along->numbers);
    const Vector grid = Vector::LinSpaced(kPoints, std::ranges::min(x), std::ranges::max(x));
    Table line = Table().add_numbers(along->name, flatten(grid));
    std::vector<std::string> held;
    for (const Column* column : columns_in_order()) {
      if (column == along) continue;
      const bool is_group = is_grouping(column) && !is_predictor(column);
      line = joined(
          line,
          is_group
              ? Table().add_text(column->name, std::vector<std::string>(kPoints, "(a new level)"))
              : pick_rows(table_, std::vector(kPoints, typical_row(*column)),
                          [&](std::string_view name) { return name == column->name; }),
          true);
      if (design_.trials && mentions(*design_.trials, column) && !is_predictor(column)) continue;
      held.push_back(is_group ? "a new " + column->name
                              : column->name + " = " + column->field(typical_row(*column)));
    }
    RowDraws own = draw_rows(session_, fit_, line.data(), design_.new_rows(line.data()), seed_);
    own.trials.clear();
    const Table bands = summarise_rows(session_.backend(), own, kPoints, fit_.coverage);
    plot.update({{"along", along->name}, {"x", x}, {"grid", flatten(grid)}, {"held", held}});
    for (const char* name : {"fitted", "low", "high", "y_low", "y_high"})
      plot[name] = bands.numbers(name);
    return plot;
  }

  /// The quantiles of the response, and of data sets that the posterior simulates.
  [[nodiscard]] Json replicates() const {
    constexpr int kReplicates = 30;
    RandomVariates random(Random(seed_, Purpose::prediction, 1));
    Json plot{{"response", (has_mean() ? "" : "the class of ") + fit_.model.observations.response},
              {"observed", quantiles_of(response_)}};
    Index draw = 0;
    double passed = draws_.weights[0];
    for (int i = 0; i < kReplicates; ++i) {
      for (const double share = (i + random.uniform()) / kReplicates;
           passed < share && draw + 1 < draws_.weights.size();)
        passed += draws_.weights[++draw];
      std::vector<double> y(response_.size());
      for (std::size_t row = 0; row < y.size(); ++row) {
        // A process's and a network's draws are of one row at a time.
        const Index own =
            fit_.predictive->kind == "gp"
                ? static_cast<Index>(random.uniform() * static_cast<double>(predictors_.rows()))
                : draw;
        const auto etas = predictors_.col(static_cast<Index>(row))
                              .reshaped(draws_.weights.size(), Eigen::AutoSize);
        y[row] =
            has_mean()
                ? draws_.law->draw(etas(own, 0), draws_.extras.data() + draw * draws_.extras.rows(),
                                   draws_.trials.empty() ? 1 : draws_.trials[row], random)
                : draw_class(
                      draws_.law->probabilities(etas.row(own), draws_.extras.col(draw).transpose()),
                      random);
      }
      plot["simulated"].push_back(quantiles_of(std::move(y)));
    }
    return plot;
  }

 private:
  /// Classes count from 1.
  [[nodiscard]] std::vector<double> read_values() const {
    const ModelCall& call = formula_.call;
    if (has_mean()) {
      return response_values(evaluate_variable(call.response, table_, rows_), call.likelihood,
                             call.trials.has_value(), rows_);
    }
    std::vector<double> places;
    for (const std::uint32_t code : Predictor{call.response, design_.classes}.codes(table_, rows_))
      places.push_back(code + 1);
    return places;
  }

  static double draw_class(const Matrix& shares, RandomVariates& random) {
    Index place = 0;
    for (double left = random.uniform(); left >= 0 && place < shares.size();)
      left -= shares(place++);
    return static_cast<double>(place);
  }

  static std::vector<double> quantiles_of(std::vector<double> values) {
    constexpr std::size_t kMost = 200;
    std::ranges::sort(values);
    std::vector<double> some(std::min(values.size(), kMost));
    for (std::size_t i = 0; i < some.size(); ++i)
      some[i] = values[(2 * i + 1) * values.size() / (2 * some.size())];
    return some;
  }

  [[nodiscard]] std::vector<double> shares(std::vector<double> y) const {
    for (std::size_t i = 0; i < draws_.trials.size(); ++i) y[i] /= std::max(draws_.trials[i], 1.0);
    return y;
  }

  [[nodiscard]] std::vector<const Column*> columns_in_order() const {
    const std::set<const Column*> used = design_.find_inputs(table_);
    std::vector<const Column*> columns;
    for (const auto& column : table_.columns) {
      if (used.contains(column.get())) columns.push_back(column.get());
    }
    return columns;
  }

  [[nodiscard]] bool mentions(const Expression& expression, const Column* column) const {
    std::vector<std::string> names;
    collect_columns(expression, names);
    return table_.distinct_columns(names).contains(column);
  }

  [[nodiscard]] bool is_predictor(const Column* column, bool with_levels_only = false) const {
    return std::ranges::any_of(design_.predictors, [&](const Predictor& own) {
      return mentions(own.expression, column) && (!with_levels_only || !own.levels.empty());
    });
  }

  [[nodiscard]] bool is_grouping(const Column* column) const {
    return std::ranges::any_of(design_.groups, [&](const GroupDesign& group) {
      return std::ranges::any_of(
          group.factors, [&](const Predictor& own) { return mentions(own.expression, column); });
    });
  }

  /// Of the numeric predictors with several values, the one that the fit follows most closely.
  [[nodiscard]] const Column* column_to_follow(const Vector& means) const {
    const Column* best = nullptr;
    double closest = -1;
    for (const Column* column : columns_in_order()) {
      if (column->text || !is_predictor(column) || is_predictor(column, true)) continue;
      const std::vector<double> x = rows_.pick(column->numbers);
      if (std::set(x.begin(), x.end()).size() < 3) continue;
      const Vector centred = as_vector(x).array() - as_vector(x).mean();
      const double closeness = std::abs(centred.normalized().dot(means));
      if (closeness > closest) best = column;
      closest = std::max(closest, closeness);
    }
    return best;
  }

  /// One with the median of numbers, or the commonest level.
  [[nodiscard]] std::size_t typical_row(const Column& column) const {
    std::vector<std::size_t> order = rows_.kept();
    if (column.text) {
      const Factor& levels = column.text.value();
      const std::vector<std::size_t> counts = levels.counts();
      return std::ranges::max(order, {},
                              [&](std::size_t row) { return counts[levels.codes[row]]; });
    }
    std::ranges::sort(order, {}, [&](std::size_t row) { return column.numbers[row]; });
    return order[order.size() / 2];
  }

  Session& session_;
  const Fit& fit_;
  const Design& design_;
  const TableData& table_;
  std::uint64_t seed_;
  Formula formula_;
  Rows rows_;
  RowDraws draws_;
  const LikelihoodTraits& traits_;
  std::vector<double> response_;
  Matrix predictors_;  ///< With a column for each row.
};

/// The most influential rows, if there are too many to draw.
Json influence_of(const Fit& fit) {
  const Table& all = fit.table("loo");
  const std::vector<double>& sizes = all.numbers("influence");
  std::vector<std::size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t i) { return !std::isfinite(sizes[i]); });
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return sizes[i]; });
  order.resize(std::min(order.size(), kMostRowsDrawn));
  const Table some = pick_rows(all.data(), order);
  return {{"row", some.numbers("row")},
          {"influence", some.numbers("influence")},
          {"rows", sizes.size()},
          {"influential", fit.loo.value().influential}};
}

}  // namespace
}  // namespace cuelbo::detail

namespace cuelbo::schema {

json::Json data_plots(Context& context, const Model* model, const Fit& fit, const Table* table,
                      std::uint64_t seed) {
  using namespace detail;
  using json::Json;
  constexpr std::size_t kMostRowsUnasked = 20'000;
  struct Drawn {
    Json plots = Json::object();
    Placement placement{};
  };
  const auto describe = [] {
    return Workload{.need = Need{Device::cpu, "plots are the host's work"}};
  };
  const auto draw = [&](Session& session) {
    Drawn drawn;
    if (table != nullptr && fit.predictive && fit.predictive->likelihood) {
      const DataPlots data(session, fit, table->data(), seed);
      if (data.has_replicates()) drawn.plots["replicates"] = data.replicates();
      try {
        if (data.has_mean()) drawn.plots["fitted"] = data.fitted();
      } catch (const InputError&) {
        // Between the rows, a formula such as log(a - b) may have no value.
        drawn.plots.erase("fitted");
      }
    }
    if (fit.loo) {
      drawn.plots["influence"] = influence_of(fit);
    } else if (model != nullptr && model->target()->pointwise() != nullptr && fit.sample &&
               fit.model.observations.rows <= kMostRowsUnasked) {
      Fit checked = fit;
      add_leave_one_out(session, *model, seed, /*refits=*/false, checked);
      drawn.plots["influence"] = influence_of(checked);
    }
    return drawn;
  };
  return context.dispatcher().run(describe, draw).plots;
}

}  // namespace cuelbo::schema
