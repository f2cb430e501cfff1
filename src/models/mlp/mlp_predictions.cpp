#include "models/mlp/mlp_predictions.hpp"

#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/random/poisson_distribution.hpp>
#include <random>

#include "estimate/draws.hpp"

namespace cuelbo::detail {
namespace {

/// Draw i of n stands at the probability (i + 1/2) / n.
double quantile_of(Vector& draws, double probability) {
  const auto count = static_cast<double>(draws.size());
  const auto nth = draws.begin() + static_cast<Index>(std::min(probability * count, count - 1));
  std::nth_element(draws.begin(), nth, draws.end());
  return *nth;
}

/// Turns one row's draws into its line of the results.
class RowSummariser {
 public:
  RowSummariser(const ResponseCoding& response, Index draws, const FitOptions& options)
      : response_(response),
        tail_((1 - options.coverage) / 2),
        errors_(draws),
        random_(options.seed) {
    // The errors' own quantiles, which stray less than draws of them would.
    for (Index i = 0; i < draws; ++i) {
      const double p = (static_cast<double>(i) + 0.5) / static_cast<double>(draws);
      errors_[i] = response.output == Output::student ? quantile(boost::math::students_t(4), p)
                                                      : quantile(boost::math::normal(), p);
    }
  }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all{"fitted", "se", "low", "high", "y_low", "y_high"};
    if (response_.output == Output::bernoulli) all.resize(4);
    if (response_.output == Output::categorical) all = {"probability", "se"};
    for (const std::string& level : response_.classes) all.push_back("p[" + level + "]");
    return all;
  }

  Vector summarise(const Eigen::Ref<const Matrix>& outputs,
                   const Eigen::Ref<const Vector>& log_sds) {
    if (response_.output == Output::categorical) return classify(outputs);
    Vector means = response_.centre + response_.scale * outputs.row(0).array();
    Vector fresh = means;
    if (response_.output == Output::bernoulli) {
      means = 1 / (1 + (-means.array()).exp());
    } else if (response_.output == Output::poisson) {
      means = means.array().max(-700).min(36).exp();
      fresh = means.unaryExpr([this](double rate) {
        return static_cast<double>(
            boost::random::poisson_distribution<std::int64_t>(rate)(random_));
      });
    } else {
      fresh.array() += response_.scale * log_sds.array().exp() * errors_.array();
    }
    Vector line(6);
    line.head(2) << means.mean(), error_of(means);
    line.tail(4) << quantile_of(means, tail_), quantile_of(means, 1 - tail_),
        quantile_of(fresh, tail_), quantile_of(fresh, 1 - tail_);
    return line.head(response_.output == Output::bernoulli ? 4 : 6);
  }

 private:
  static double error_of(const Vector& draws) {
    return (draws.array() - draws.mean()).matrix().stableNorm() / static_cast<double>(draws.size());
  }

  static Vector classify(const Eigen::Ref<const Matrix>& outputs) {
    Eigen::ArrayXXd shares = (outputs.rowwise() - outputs.colwise().maxCoeff()).array().exp();
    shares.rowwise() /= shares.colwise().sum().eval();
    const Vector means = shares.rowwise().mean();
    Index best = 0;
    const double largest = means.maxCoeff(&best);
    Vector line(2 + means.size());
    line << largest, error_of(shares.row(best)), means;
    return line;
  }

  const ResponseCoding& response_;
  double tail_;
  Vector errors_;
  std::mt19937_64 random_;
};

}  // namespace

Table predict_rows(Session& session, const BayesianNetwork& network, const Weights& weights,
                   const ResponseCoding& response, const RowMatrix& table,
                   const FitOptions& options) {
  Backend& backend = session.backend();
  const Index rows = table.rows();
  const Index draws =
      std::clamp<Index>(options.max_samples.value_or(Index{1} << 24) / rows, 128, 2048);
  const Index step =
      std::clamp<Index>(backend.chunk_draws(4 * std::ranges::max(network.widths)) / draws, 1, rows);
  BayesianPass pass(backend, network, table, step * draws);
  Workspace memory(backend);
  RowSummariser summariser(response, draws, options);
  const std::vector<std::string> names = summariser.names();
  Matrix lines(rows, size_of(names));
  session.begin("predicting", rows);
  for (Index first = 0; first < rows; first += step) {
    const Index count = std::min(step, rows - first);
    std::vector<Index> picks;
    for (Index i = 0; i < count; ++i) picks.insert(picks.end(), to_size(draws), first + i);
    memory.reset();
    pass.forward(weights, memory.copy_of<Index>(picks), count * draws,
                 {.seed = options.seed, .stream = stream_for(Purpose::evidence)}, first * draws);
    const Matrix outputs = pass.outputs();
    const Vector log_sds =
        has_noise(response.output) ? pass.log_sds() : Vector::Zero(outputs.cols());
    for (Index i = 0; i < count; ++i)
      lines.row(first + i) = summariser.summarise(outputs.middleCols(i * draws, draws),
                                                  log_sds.segment(i * draws, draws));
    session.advance(count);
  }
  if (!lines.allFinite())
    throw Error("a prediction is not finite; use f64, or rescale wild values");

  Table results;
  if (response.output == Output::categorical) {
    std::vector<std::string> likeliest;
    for (Index i = 0, best = 0; i < rows; ++i) {
      lines.row(i).tail(size_of(response.classes)).maxCoeff(&best);
      likeliest.push_back(response.classes[to_size(best)]);
    }
    results.add_text("class", likeliest);
  }
  for (Index j = 0; const std::string& name : names)
    results.add_numbers(name, flatten(lines.col(j++)));
  return results;
}

}  // namespace cuelbo::detail
