#include "infer/evidence/evidence.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cuelbo/error.hpp"
#include "estimate/draws.hpp"
#include "estimate/faults.hpp"
#include "estimate/importance.hpp"
#include "families/scale.hpp"

namespace cuelbo::detail {
namespace {

/// Running weighted moments of each reported value, measured from that at the proposal's centre.
class WeightedMarginals {
 public:
  WeightedMarginals(const Model& model, std::span<const double> centre)
      : model_(model),
        names_(model.reported()),
        centre_(centre),
        origin_(as_vector(constrain(centre))),
        sums_(Vector::Zero(origin_.size())),
        squares_(sums_),
        plain_sums_(Vector::Zero(size_of(centre))),
        plain_squares_(plain_sums_) {
    if (model.target()->derives()) origin_ = origin_.array().isFinite().select(origin_, 0);
  }

  void add(const WeightedDraws& chunk) {
    const auto deviations = as_columns(chunk.deviations, size_of(centre_));
    plain_sums_ += deviations.rowwise().sum();
    plain_squares_ += deviations.rowwise().squaredNorm();
    const auto log_weights = as_vector(chunk.log_weights);
    const double peak = std::max(peak_, log_weights.maxCoeff());
    if (peak == -kernels::kInfinity) return;
    const double rescale = std::exp(peak_ - peak);
    peak_ = peak;
    const Vector weights = (log_weights.array() - peak).exp();
    Matrix x = offsets(chunk);
    for (Index draw = 0; draw < x.cols(); ++draw) {
      if (log_weights[draw] < peak - 700) x.col(draw).setZero();
    }
    // In units of the first draws' size, so that no square overflows.
    if (units_.size() == 0) {
      units_ = x.cwiseAbs().rowwise().maxCoeff();
      units_ = (units_.array() > 1e-300).select(units_, 1);
    }
    x = units_.cwiseInverse().asDiagonal() * x;
    total_ = rescale * total_ + weights.sum();
    sums_ = rescale * sums_ + x * weights;
    squares_ = rescale * squares_ + x.cwiseAbs2() * weights;
  }

  /// With nearly equal weights, most of the noise in the weighted moments is that in the plain
  /// ones, whose true values under a t are known. This takes it out.
  void control(const Distribution& t, Index draws) {
    const auto degrees = static_cast<double>(t.size());
    const auto count = static_cast<double>(draws);
    const Vector sds = Scale(t).matrix().row_norms() * std::sqrt(degrees / (degrees - 2));
    for (Index i = 0; i < sums_.size(); ++i) {
      const double plain_mean = plain_sums_[i] / count / sds[i];
      const double plain_variance =
          plain_squares_[i] / count / sds[i] / sds[i] - plain_mean * plain_mean;
      if (!std::isnormal(plain_variance)) continue;  // its squares left the range of a double
      double mean = sums_[i] / total_;
      const double variance = std::max(squares_[i] / total_ - mean * mean, 0.0) / plain_variance;
      mean -= std::sqrt(variance) * plain_mean;
      sums_[i] = total_ * mean;
      squares_[i] = total_ * (variance + mean * mean);
    }
  }

  void report(Posterior& posterior) const {
    for (Index i = 0; i < sums_.size(); ++i) {
      const double unit = units_[i] * (is_relative(i) ? origin_[i] : 1);
      const double mean = sums_[i] / total_;
      const double variance = std::max(squares_[i] / total_ - mean * mean, 0.0);
      Marginal m{names_[to_size(i)], origin_[i] + unit * mean, unit * std::sqrt(variance)};
      if (std::isfinite(m.mean) && std::isfinite(m.sd)) {
        posterior.marginals.push_back(std::move(m));
      } else if (model_.target()->abilities().by_user) {
        posterior.warnings.push_back(m.name +
                                     " is left out of the summary, because it is not finite at "
                                     "some of the posterior's draws.");
      } else {
        throw Error(m.name + " is not finite at some of the posterior's draws");
      }
    }
  }

 private:
  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws) const {
    return model_.target()->constrain(draws, model_.tuned());
  }

  [[nodiscard]] bool is_relative(Index i) const {
    return !model_.target()->derives() && model_.info().parameters[to_size(i)].positive;
  }

  /// From the origin. Where it can, it never adds the centre, which would cost digits.
  [[nodiscard]] Matrix offsets(const WeightedDraws& chunk) const {
    Matrix x = as_columns(chunk.deviations, size_of(centre_));
    if (model_.target()->derives()) {
      x.colwise() += as_vector(centre_);
      return as_columns(constrain({x.data(), to_size(x.size())}), origin_.size()).colwise() -
             origin_;
    }
    for (Index i = 0; i < x.rows(); ++i) {
      // The cap only keeps draws of no weight from overflowing.
      if (is_relative(i)) x.row(i) = x.row(i).array().min(100).expm1();
    }
    return x;
  }

  const Model& model_;
  std::vector<std::string> names_;
  std::span<const double> centre_;
  Vector origin_;
  double peak_ = -kernels::kInfinity;
  double total_ = 0;
  Vector sums_;
  Vector squares_;
  Vector plain_sums_;  ///< Of the deviations, unweighted.
  Vector plain_squares_;
  Vector units_;
};

}  // namespace

Posterior sample_posterior(Session& session, const Model& model, const Distribution& proposal,
                           const Budget& budget, std::uint64_t seed) {
  WeightedMarginals marginals(model, proposal.centre());
  std::vector<double> log_weights;
  Evidence evidence;
  const bool by_user = model.target()->abilities().by_user;
  const auto nearly_equal = [&] {
    return evidence.ess >= kNearlyEqual * static_cast<double>(evidence.samples);
  };
  std::string fault;
  Index faults = 0;
  Index zero_weights = 0;
  // A quick look suffices only where the known moments of a t can sharpen the summary.
  const bool controlled =
      proposal.family() == Family::student && proposal.size() >= 16 && !model.target()->derives();
  Index wanted = controlled ? budget.quick(8192) : budget.first;
  for (int round = 0; size_of(log_weights) < wanted; ++round) {
    const EstimateOptions options{
        .gradient = Gradient::none, .samples = wanted - size_of(log_weights), .seed = seed};
    log_weights.reserve(to_size(wanted));
    visit_draws(session, model, proposal, {options, stream_for(Purpose::evidence, round)},
                [&](WeightedDraws& chunk) {
                  if (!as_vector(chunk.log_weights).allFinite()) {
                    zero_weights += std::ranges::count(chunk.log_weights, -kernels::kInfinity);
                    if (fault.empty())
                      fault = find_fault(model, proposal, chunk, size_of(log_weights));
                    if (!fault.empty() && !by_user) throw Error(fault);
                    faults += silence_faults(chunk.log_weights);
                  }
                  marginals.add(chunk);
                  log_weights.insert(log_weights.end(), chunk.log_weights.begin(),
                                     chunk.log_weights.end());
                });
    evidence = summarise_weights(log_weights);
    wanted = budget.next(evidence);
    if (!nearly_equal()) wanted = std::max(wanted, budget.first);
  }
  if (!std::isfinite(evidence.value)) {
    throw Error(fault.empty()
                    ? "the log evidence is not finite: the model's density is 0 at every draw"
                    : fault);
  }
  // Far out in the proposal's tails, any model's density may underflow.
  Posterior posterior{evidence, {}, by_user && zero_weights > evidence.samples / 1000, faults > 0};
  if (controlled && nearly_equal()) marginals.control(proposal, evidence.samples);
  marginals.report(posterior);
  if (faults > 0) {
    posterior.evidence.reliable = false;
    posterior.warnings.push_back(
        fmt::format("The model failed at {} of the evidence's {} draws, which reach further than "
                    "q's, and they count as zero weights: {}. "
                    "If the posterior is negligible there, make the log density minus infinity.",
                    faults, evidence.samples, fault));
  }
  return posterior;
}

void fall_back_on_normal(Session& session, const Model& model, const Distribution& normal,
                         std::uint64_t seed, Posterior& posterior) {
  constexpr double kLeastEss = 20;
  if (posterior.evidence.ess >= kLeastEss) return;
  WeightedMarginals marginals(model, normal.centre());
  bool has_draws = false;
  visit_draws(session, model, normal, {{.gradient = Gradient::none, .samples = 4096, .seed = seed}},
              [&](WeightedDraws& chunk) {
                for (double& weight : chunk.log_weights) {
                  weight = std::isfinite(weight) ? 0 : -kernels::kInfinity;
                  has_draws = has_draws || weight == 0;
                }
                marginals.add(chunk);
              });
  if (!has_draws) return;
  posterior.marginals.clear();
  marginals.report(posterior);
  posterior.warnings.emplace_back(
      "The importance weights are too uneven to correct the posterior, so its means and sds are "
      "those of a normal approximation.");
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
  Session exact(make_host_backend());
  const Vector rounded = log_weights(session);
  const Vector truth = log_weights(exact);
  // Draws of no weight in both agree.
  return (rounded.array() == truth.array()).select(0, rounded - truth).norm() / std::sqrt(kDraws);
}

}  // namespace cuelbo::detail
