#include "estimate/autocorrelation.hpp"

#include <algorithm>
#include <cmath>

#include "base/linear_algebra.hpp"

namespace cuelbo::detail {
namespace {

/// The sum of a centred series' autocovariances over all lags, by Geyer's (1992) initial monotone
/// sequence.
double long_run_variance(const Vector& x) {
  const Index n = x.size();
  const auto covariance = [&](Index lag) {
    return x.head(n - lag).dot(x.tail(n - lag)) / static_cast<double>(n);
  };
  double total = -covariance(0);
  double pair = kernels::kInfinity;
  for (Index lag = 0; lag + 1 < n; lag += 2) {
    pair = std::min(pair, covariance(lag) + covariance(lag + 1));
    if (!(pair > 0)) break;
    total += 2 * pair;
  }
  return total;
}

/// Whether the series wanders from one sixteenth or quarter to the next, by more than the variation
/// within them explains. Such a drift is too slow for the series to show how far it goes.
bool drifts(const Vector& x) {
  constexpr Index kCells = 64;
  const Index length = x.size() / kCells;
  if (length < 4) return false;
  const Vector cells =
      x.head(length * kCells).reshaped(length, kCells).colwise().mean().transpose();
  // Analyses of variance, each at the F that chance passes once in five hundred times.
  const auto differ = [&](Index parts, double limit) {
    const Index width = kCells / parts;
    double between = 0;
    for (Index part = 0; part < parts; ++part)
      between += std::pow(cells.segment(part * width, width).mean() - cells.mean(), 2);
    between *= static_cast<double>(width);
    const double within = (cells.array() - cells.mean()).square().sum() - between;
    return between * static_cast<double>(kCells - parts) >
           limit * within * static_cast<double>(parts - 1);
  };
  return differ(16, 2.97) || differ(4, 5.53);
}

}  // namespace

Index block_length(Index count) {
  constexpr Index kMostBlocks = 4096;
  return kernels::ceil_div(count, kMostBlocks);
}

std::vector<double> block_means(Workspace& workspace, const double* values, Index count,
                                Index length) {
  const Index blocks = count / length;
  if (length == 1) return workspace.fetch(values, blocks);
  auto* means = workspace.array<double>(blocks);
  workspace.backend().run(kernels::AverageRuns{{blocks, length}, values, means});
  return workspace.fetch(means, blocks);
}

// Longer blocks are tried too, as they show what the first lags hide: chains that are interleaved,
// or a slow drift beneath fast noise.
double autocorrelation_time(const BlockMeans& series, bool known_correlated) {
  constexpr Index kLeastBlocks = 16;
  constexpr Index kGrowth = 4;
  /// Independent values pass 1 + this / sqrt(blocks) about once in two hundred times.
  constexpr double kChance = 14;
  /// About one and a half standard errors of the estimate.
  constexpr double kCaution = 4;
  Vector x = as_vector(series.means);
  double time = 1;
  if (!(series.variance > 0) || !x.allFinite()) return time;
  const bool drifting = drifts(x);
  for (Index length = series.length; x.size() >= kLeastBlocks; length *= kGrowth) {
    x.array() -= x.mean();
    const double own = long_run_variance(x) * static_cast<double>(length) / series.variance;
    const double chance = known_correlated && length == series.length ? 0 : kChance;
    if (own > time * (1 + chance / std::sqrt(x.size()))) time = own;
    const Index blocks = x.size() / kGrowth;
    x = x.head(blocks * kGrowth).reshaped(kGrowth, blocks).colwise().mean().transpose().eval();
  }
  // A short series understates its own correlation, most of all when its mean is far off.
  const auto count = static_cast<double>(size_of(series.means) * series.length);
  if (drifting) time = std::max(time, count / kLeastBlocks);
  return time > 1 ? time * (1 + kCaution * std::sqrt(time / count)) : 1;
}

double autocorrelation_time(std::span<const double> series) {
  const Index length = block_length(size_of(series));
  const auto all = as_vector(series);
  const Index blocks = all.size() / length;
  return autocorrelation_time(
      {.means = flatten(all.head(blocks * length).reshaped(length, blocks).colwise().mean()),
       .length = length,
       .variance = (all.array() - all.mean()).square().mean()});
}

}  // namespace cuelbo::detail
