// Pareto-smoothed importance sampling diagnostics (Vehtari et al. 2024).
#include "estimate/importance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "cuelbo/error.hpp"
#include "estimate/rounding.hpp"

namespace cuelbo::detail {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Pareto {
  double shape;
  double scale;
};

/// Zhang and Stephens' (2009) fit of a generalised Pareto distribution to ascending excesses.
std::optional<Pareto> fit_pareto(std::span<const double> x) {
  const auto n = static_cast<double>(x.size());
  const double quartile = x[static_cast<std::size_t>(std::lround(n / 4)) - 1];
  if (!(quartile > 0)) return std::nullopt;
  const auto shape_at = [&](double theta) {
    double sum = 0;
    for (const double excess : x) sum += std::log1p(-theta * excess);
    return sum / n;
  };

  const int points = 30 + static_cast<int>(std::sqrt(n));
  std::vector<double> thetas;
  std::vector<double> profile;
  for (int j = 0; j < points; ++j) {
    const double theta = 1 / x.back() + (1 - std::sqrt(points / (j + 0.5))) / (3 * quartile);
    const double shape = shape_at(theta);
    thetas.push_back(theta);
    profile.push_back(n * (std::log(-theta / shape) - shape - 1));
  }
  const double peak = std::ranges::max(profile);
  double total = 0;
  double theta = 0;
  for (std::size_t j = 0; j < thetas.size(); ++j) {
    total += std::exp(profile[j] - peak);
    theta += std::exp(profile[j] - peak) * thetas[j];
  }
  theta /= total;
  const double shape = shape_at(theta);
  if (!std::isfinite(shape / theta)) return std::nullopt;
  return Pareto{(n * shape + 5) / (n + 10), -shape / theta};
}

/// Replaces the largest weights, the greatest of which is 1, by their fitted quantiles.
std::optional<double> smooth_tail(std::vector<double>& weights) {
  const auto count = static_cast<double>(weights.size());
  const double length = std::ceil(std::min(count / 5, 3 * std::sqrt(count)));
  if (length < 5) return std::nullopt;
  const auto start = weights.end() - static_cast<std::ptrdiff_t>(length);
  std::nth_element(weights.begin(), start - 1, weights.end());
  std::sort(start, weights.end());
  const double cutoff = *(start - 1);
  if (1 - cutoff < 1e-9) return std::nullopt;  // the tail is only rounding error

  std::vector<double> excesses(start, weights.end());
  for (double& excess : excesses) excess -= cutoff;
  const std::optional<Pareto> pareto = fit_pareto(excesses);
  if (!pareto) return std::nullopt;
  for (auto weight = start; weight != weights.end(); ++weight) {
    const double p = (static_cast<double>(weight - start) + 0.5) / length;
    const double excess =
        pareto->scale * std::expm1(-pareto->shape * std::log1p(-p)) / pareto->shape;
    *weight = std::min(cutoff + excess, 1.0);
  }
  return pareto->shape;
}

struct Spread {
  double mean = 0;
  double variance = 0;  ///< Divided by the count.

  explicit Spread(std::span<const double> weights) {
    const auto count = static_cast<double>(weights.size());
    for (const double w : weights) mean += w;
    mean /= count;
    for (const double w : weights) variance += (w - mean) * (w - mean) / count;
  }
  [[nodiscard]] double efficiency() const { return mean * mean / (variance + mean * mean); }
};

}  // namespace

Evidence summarise_weights(std::span<const double> log_weights) {
  double peak = -kInfinity;
  for (std::size_t i = 0; i < log_weights.size(); ++i) {
    if (!(log_weights[i] < kInfinity)) {
      throw Error(fmt::format("log weight {} is {}", i + 1, log_weights[i]));
    }
    peak = std::max(peak, log_weights[i]);
  }
  const auto count = static_cast<double>(log_weights.size());
  Evidence evidence{-kInfinity, kInfinity, {}, 0, std::ssize(log_weights), false};
  if (peak == -kInfinity) return evidence;

  std::vector<double> weights(log_weights.begin(), log_weights.end());
  for (double& w : weights) w = std::exp(w - peak);
  const Spread raw(weights);
  evidence.value = peak + std::log(raw.mean);
  if (count > 1) evidence.standard_error = std::sqrt(raw.variance / (count - 1)) / raw.mean;
  evidence.pareto_k = smooth_tail(weights);
  evidence.ess = count * Spread(weights).efficiency();

  // k-hat describes the tail's shape but not its size, so it cries wolf when the weights are nearly
  // equal. They are so if most draws count and the largest weight is a small share of the total.
  const bool nearly_equal = raw.efficiency() >= 0.5 && 1 / (raw.mean * count) <= 0.01;
  const bool light_tail =
      evidence.pareto_k && *evidence.pareto_k < std::min(1 - 1 / std::log10(count), 0.7);
  evidence.reliable = count * raw.efficiency() >= 100 && (nearly_equal || light_tail);
  return allow_for_rounding(evidence);
}

}  // namespace cuelbo::detail
