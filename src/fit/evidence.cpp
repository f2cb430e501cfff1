#include "fit/evidence.hpp"

#include "cuelbo/error.hpp"
#include "estimate/draws.hpp"
#include "estimate/importance.hpp"
#include "linear_algebra.hpp"

namespace cuelbo::detail {
namespace {

/// Running weighted moments of each unknown, measured from the proposal's centre.
class WeightedMarginals {
 public:
  WeightedMarginals(const std::vector<Parameter>& parameters, std::span<const double> centre)
      : parameters_(parameters),
        centre_(centre),
        sums_(Vector::Zero(size_of(centre))),
        squares_(sums_) {}

  void add(const WeightedDraws& chunk) {
    const auto log_weights = as_vector(chunk.log_weights);
    const double peak = std::max(peak_, log_weights.maxCoeff());
    if (peak == -kernels::kInfinity) return;
    const double rescale = std::exp(peak_ - peak);
    peak_ = peak;
    const Vector weights = (log_weights.array() - peak).exp();
    Matrix x = as_columns(chunk.deviations, sums_.size());
    for (Index i = 0; i < x.rows(); ++i) {
      // The cap only keeps draws of no weight from overflowing.
      if (parameters_[to_size(i)].positive) x.row(i) = x.row(i).array().min(100).expm1();
    }
    // In units of the first draws' size, so that no square overflows.
    if (units_.size() == 0) units_ = x.cwiseAbs().rowwise().maxCoeff().cwiseMax(1e-300);
    x = units_.cwiseInverse().asDiagonal() * x *
        (log_weights.array() > peak - 700).cast<double>().matrix().asDiagonal();
    total_ = rescale * total_ + weights.sum();
    sums_ = rescale * sums_ + x * weights;
    squares_ = rescale * squares_ + x.cwiseAbs2() * weights;
  }

  [[nodiscard]] std::vector<Marginal> result() const {
    std::vector<Marginal> marginals;
    for (Index i = 0; i < sums_.size(); ++i) {
      const Parameter& parameter = parameters_[to_size(i)];
      const double origin =
          parameter.positive ? std::exp(centre_[to_size(i)]) : centre_[to_size(i)];
      const double unit = units_[i] * (parameter.positive ? origin : 1);
      const double mean = sums_[i] / total_;
      const double variance = std::max(squares_[i] / total_ - mean * mean, 0.0);
      marginals.push_back({parameter.name, origin + unit * mean, unit * std::sqrt(variance)});
    }
    return marginals;
  }

 private:
  const std::vector<Parameter>& parameters_;
  std::span<const double> centre_;
  double peak_ = -kernels::kInfinity;
  double total_ = 0;
  Vector sums_;
  Vector squares_;
  Vector units_;
};

}  // namespace

Posterior sample_posterior(Session& session, const Model& model, const Distribution& proposal,
                           const Budget& budget, std::uint64_t seed) {
  WeightedMarginals marginals(model.info().parameters, proposal.centre());
  std::vector<double> log_weights;
  Evidence evidence;
  Index wanted = budget.first;
  for (int round = 0; size_of(log_weights) < wanted; ++round) {
    const EstimateOptions options{
        .gradient = Gradient::none, .samples = wanted - size_of(log_weights), .seed = seed};
    log_weights.reserve(to_size(wanted));
    visit_draws(session, model, proposal, {options, stream_for(Purpose::evidence, round)},
                [&](const WeightedDraws& chunk) {
                  marginals.add(chunk);
                  log_weights.insert(log_weights.end(), chunk.log_weights.begin(),
                                     chunk.log_weights.end());
                });
    evidence = summarise_weights(log_weights);
    wanted = budget.next(wanted, evidence.standard_error);
  }
  if (!std::isfinite(evidence.value)) {
    throw Error("the log evidence is not finite: the model's density is 0 at every draw");
  }
  return {evidence, marginals.result()};
}

double rounding_error(Session& session, const Model& model, const Distribution& q,
                      std::uint64_t seed) {
  constexpr Index kDraws = 64;
  const auto log_weights = [&](Session& on) {
    Vector all;
    visit_draws(on, model, q, {{.gradient = Gradient::none, .samples = kDraws, .seed = seed}},
                [&](const WeightedDraws& chunk) { all = as_vector(chunk.log_weights); });
    return all;
  };
  Session exact(make_cpu_backend(Precision::f64, 1));
  return (log_weights(session) - log_weights(exact)).norm() / std::sqrt(kDraws);
}

}  // namespace cuelbo::detail
