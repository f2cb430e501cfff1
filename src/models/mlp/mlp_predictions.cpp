#include "models/mlp/mlp_predictions.hpp"

#include <boost/math/distributions/students_t.hpp>

#include "base/variates.hpp"
#include "estimate/draws.hpp"
#include "infer/common/predictions.hpp"

namespace cuelbo::detail {
namespace {

/// Draw i of n stands at the probability (i + 1/2) / n.
double quantile_of(Vector& draws, double probability) {
  const auto count = static_cast<double>(draws.size());
  const auto nth = draws.begin() + static_cast<Index>(std::min(probability * count, count - 1));
  std::nth_element(draws.begin(), nth, draws.end());
  return *nth;
}

/// Gives each of a row's draws one of the errors' own quantiles, which stray less than random
/// errors would.
class StratifiedErrors final : public RandomVariates {
 public:
  StratifiedErrors(const Random& random, Index draws)
      : RandomVariates(random), known_(to_size(draws)) {}

  void move_to(Index draw) { draw_ = to_size(draw); }
  double normal() override { return student(kernels::kInfinity); }
  double student(double degrees) override {
    Quantile& own = known_[draw_];
    if (own.degrees == degrees) return own.value;
    const double p = (static_cast<double>(draw_) + 0.5) / static_cast<double>(known_.size());
    own = {.degrees = degrees, .value = quantile(boost::math::students_t(degrees), p)};
    return own.value;
  }

 private:
  struct Quantile {
    double degrees = 0;
    double value = 0;
  };
  std::vector<Quantile> known_;
  std::size_t draw_ = 0;
};

/// Turns one row's draws into its line of the results.
class RowSummariser {
 public:
  RowSummariser(const ResponseCoding& response, Index draws, const FitOptions& options)
      : response_(response),
        tail_((1 - options.coverage) / 2),
        random_(Random(options.seed, Purpose::prediction), draws) {}

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all{"fitted", "se", "low", "high", "y_low", "y_high"};
    if (is_binary(response_.output)) all.resize(4);
    if (!response_.output) all.resize(2 + response_.classes.size());
    return all;
  }

  Vector summarise(const Eigen::Ref<const Matrix>& outputs,
                   const Eigen::Ref<const Matrix>& log_extras) {
    if (!response_.output) return classify(outputs);
    const LikelihoodTraits& traits = traits_of(*response_.output);
    Matrix extras = log_extras.array().exp();
    if (traits.has_scale()) extras.row(0) *= response_.scale;
    Vector means(outputs.cols());
    Vector fresh = Vector::Zero(outputs.cols());
    for (Index i = 0; i < means.size(); ++i) {
      const double predictor = response_.centre + response_.scale * outputs(0, i);
      const double* own = extras.data() + i * extras.rows();
      means[i] = traits.mean(predictor, own);
      random_.move_to(i);
      if (!traits.support.takes_trials) fresh[i] = traits.draw(predictor, own, 1, random_);
    }
    Vector line(6);
    line.head(2) << means.mean(), error_of(means);
    line.tail(4) << quantile_of(means, tail_), quantile_of(means, 1 - tail_),
        quantile_of(fresh, tail_), quantile_of(fresh, 1 - tail_);
    return line.head(is_binary(response_.output) ? 4 : 6);
  }

 private:
  static double error_of(const Vector& draws) {
    return (draws.array() - draws.mean()).matrix().stableNorm() / static_cast<double>(draws.size());
  }

  static Vector classify(const Eigen::Ref<const Matrix>& outputs) {
    Eigen::ArrayXXd shares = (outputs.rowwise() - outputs.colwise().maxCoeff()).array().exp();
    shares.rowwise() /= shares.colwise().sum().eval();
    const auto draws = static_cast<double>(outputs.cols());
    return summarise_classes(shares.transpose(), Vector::Constant(outputs.cols(), 1 / draws),
                             draws);
  }

  const ResponseCoding& response_;
  double tail_;
  StratifiedErrors random_;
};

}  // namespace

void visit_outputs(
    Session& session, const BayesianNetwork& network, const Weights& weights,
    const RowMatrix& table, Index draws, std::uint64_t seed,
    const std::function<void(Index row, const Outputs& outputs, const Outputs& log_extras)>& use) {
  Backend& backend = session.backend();
  const Index rows = table.rows();
  const Index step =
      std::clamp<Index>(backend.chunk_draws(4 * std::ranges::max(network.widths)) / draws, 1, rows);
  BayesianPass pass(backend, network, table, step * draws);
  Workspace memory(backend);
  session.begin("predicting", rows);
  for (Index first = 0; first < rows; first += step) {
    const Index count = std::min(step, rows - first);
    std::vector<Index> picks;
    for (Index i = 0; i < count; ++i) picks.insert(picks.end(), to_size(draws), first + i);
    memory.reset();
    pass.forward(weights, memory.copy_of<Index>(picks), count * draws,
                 {.seed = seed, .stream = stream_for(Purpose::evidence)}, first * draws);
    const Matrix outputs = pass.outputs();
    const Matrix log_extras = pass.log_extras();
    for (Index i = 0; i < count; ++i)
      use(first + i, outputs.middleCols(i * draws, draws), log_extras.middleCols(i * draws, draws));
    session.advance(count);
  }
}

Table predict_rows(Session& session, const BayesianNetwork& network, const Weights& weights,
                   const ResponseCoding& response, const RowMatrix& table,
                   const FitOptions& options) {
  const Index rows = table.rows();
  const Index draws =
      std::clamp<Index>(options.max_samples.value_or(Index{1} << 24) / rows, 128, 2048);
  RowSummariser summariser(response, draws, options);
  const std::vector<std::string> names = summariser.names();
  Matrix lines(rows, size_of(names));
  visit_outputs(session, network, weights, table, draws, options.seed,
                [&](Index row, const Outputs& outputs, const Outputs& log_extras) {
                  lines.row(row) = summariser.summarise(outputs, log_extras);
                });
  if (!lines.allFinite())
    throw Error("a prediction is not finite; use f64, or rescale wild values");

  if (!response.output) return class_table(response.classes, lines.transpose());
  Table results;
  for (Index j = 0; const std::string& name : names)
    results.add_numbers(name, flatten(lines.col(j++)));
  return results;
}

}  // namespace cuelbo::detail
