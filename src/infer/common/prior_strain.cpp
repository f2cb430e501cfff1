#include "infer/common/prior_strain.hpp"

#include <algorithm>

namespace cuelbo::detail {
namespace {

/// A posterior within this many sds of its prior shows no strain.
constexpr double kUnstrainedSds = 2;

/// A marginal as a normal, over the logarithm if the parameter is positive.
class NormalSummary {
 public:
  NormalSummary(const Marginal& marginal, Interval support)
      : support_(support), mean_(marginal.mean), sd_(marginal.sd) {
    if (support != kAboveZero) return;
    const double variance = std::log1p(std::pow(marginal.sd / marginal.mean, 2));
    mean_ = std::log(marginal.mean) - variance / 2;
    sd_ = std::sqrt(variance);
  }

  /// The prior's coordinate at this many sds from the mean, kept inside the support.
  [[nodiscard]] double coordinate(double sds) const {
    const double value = mean_ + sds * sd_;
    if (std::isinf(support_.high)) return value;
    const double margin = 1e-9 * (support_.high - support_.low);
    return support_.unconstrain(std::clamp(value, support_.low + margin, support_.high - margin));
  }
  [[nodiscard]] double sds_to(double coordinate) const {
    return ((std::isinf(support_.high) ? coordinate : support_.constrain(coordinate)) - mean_) /
           sd_;
  }

 private:
  Interval support_;
  double mean_;
  double sd_;
};

/// In nats, below the prior's peak.
double fall_of(const Prior& prior, double coordinate) {
  return prior.density.at(prior.mode()).value - prior.density.at(coordinate).value;
}

bool is_unstrained(const Prior& prior, const Marginal& posterior) {
  const NormalSummary own(posterior, prior.support);
  const double width = own.coordinate(1) - own.coordinate(-1);
  return std::isinf(prior.support.high) && sds_apart(prior, posterior) < kUnstrainedSds &&
         fall_of(prior, prior.mode() - width) < 0.5 && fall_of(prior, prior.mode() + width) < 0.5;
}

}  // namespace

double sds_apart(const Prior& prior, const Marginal& estimate) {
  const NormalSummary data(estimate, prior.support);
  const double start = data.coordinate(0);
  const double mode = prior.mode();
  // A density that does not fall toward 0, as a half-normal's, has no quarrel with small values.
  if (prior.support == kAboveZero && start < mode && prior.density.at(start).slope <= 1) return 0;
  double least = kernels::kInfinity;
  // The nodes crowd at both ends, as either side may be far the narrower.
  for (int node = -400; node <= 400; ++node) {
    const double at = start + (mode - start) / (1 + std::exp(node / 20.0));
    least = std::min(least, fall_of(prior, at) + 0.5 * std::pow(data.sds_to(at), 2));
  }
  return std::isfinite(least) ? std::sqrt(2 * std::max(least, 0.0)) : 0;
}

bool are_unstrained(std::span<const StatedPrior> priors, std::span<const Marginal> posterior) {
  return std::ranges::all_of(priors, [&](const StatedPrior& own) {
    const auto found = std::ranges::find(posterior, own.name, &Marginal::name);
    return found != posterior.end() && is_unstrained(own.prior, *found);
  });
}

}  // namespace cuelbo::detail
