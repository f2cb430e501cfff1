#include "infer/common/quantiles.hpp"

#include <algorithm>
#include <boost/math/special_functions/erf.hpp>
#include <numbers>

namespace cuelbo::detail {
namespace {

/// James and Stein's: toward 0, by as much as noise of this variance could explain.
double less_noise(double estimate, double variance) {
  return estimate * estimate > variance ? estimate - variance / estimate : 0;
}

}  // namespace

double normal_below(double sds) { return std::erfc(-sds / std::numbers::sqrt2) / 2; }

double sds_covering(double coverage) {
  return std::numbers::sqrt2 * boost::math::erf_inv(coverage);
}

DrawnQuantiles::DrawnQuantiles(const Vector& values, const Vector& weights, double ess)
    : mean(values[0] + (weights.array() * (values.array() - values[0])).sum()) {
  Eigen::ArrayXd scores = values.array() - mean;
  const double unit = scores.abs().maxCoeff();
  if (!(unit > 0 && std::isfinite(unit))) return;
  scores *= 1 / unit;
  const Eigen::ArrayXd squares = weights.array() * scores.square();
  const double variance = squares.sum();
  sd = unit * std::sqrt(variance);
  skewness = less_noise((squares * scores).sum() / variance / std::sqrt(variance), 6 / ess);
  kurtosis_ = less_noise((squares * scores.square()).sum() / variance / variance - 3, 24 / ess);
  // Within these limits, Cornish and Fisher's series is right to a few hundredths of an sd. A few
  // draws have no tails to show.
  constexpr double kLeastEss = 64;
  if (ess < kLeastEss) {
    skewness = std::clamp(skewness, -0.5, 0.5);
    kurtosis_ = 4 * skewness * skewness / 3;
    return;
  }
  if (std::abs(skewness) < 0.45 && kurtosis_ < 0.9 && kurtosis_ > 1.2 * skewness * skewness - 0.3)
    return;

  std::vector<std::pair<double, double>> pairs;
  pairs.reserve(static_cast<std::size_t>(values.size()));
  for (Eigen::Index i = 0; i < values.size(); ++i) pairs.emplace_back(values[i], weights[i]);
  std::ranges::sort(pairs);
  for (double passed = 0; const auto& [value, weight] : pairs) {
    sorted_.push_back(value);
    shares_.push_back(passed + weight / 2);
    passed += weight;
  }
}

double DrawnQuantiles::at(double sds) const {
  if (sorted_.empty()) {
    const double z = sds;
    return mean + sd * (z + skewness * (z * z - 1) / 6 + kurtosis_ * z * (z * z - 3) / 24 -
                        skewness * skewness * z * (2 * z * z - 5) / 36);
  }
  const double share = normal_below(sds);
  const auto above =
      static_cast<std::size_t>(std::ranges::upper_bound(shares_, share) - shares_.begin());
  if (above == 0) return sorted_.front();
  if (above == sorted_.size()) return sorted_.back();
  return std::lerp(sorted_[above - 1], sorted_[above],
                   (share - shares_[above - 1]) / (shares_[above] - shares_[above - 1]));
}

}  // namespace cuelbo::detail
