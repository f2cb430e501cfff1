// Pareto-smoothed importance sampling diagnostics (Vehtari et al. 2024).
#include "estimate/importance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

using kernels::kInfinity;

struct Pareto {
  double shape;
  double scale;
};

/// Zhang and Stephens' (2009) fit of a generalised Pareto distribution to ascending excesses.
std::optional<Pareto> fit_pareto(Workspace& workspace, std::span<const double> x) {
  const auto n = static_cast<double>(x.size());
  const double quartile = x[static_cast<std::size_t>(std::lround(n / 4)) - 1];
  if (!(quartile > 0)) return std::nullopt;
  const double* excesses = workspace.copy_of(x);
  const auto shapes_at = [&](std::span<const double> thetas) {
    auto* shapes = workspace.array<double>(size_of(thetas));
    workspace.backend().run(kernels::ParetoShapes{
        {size_of(thetas), size_of(x)}, excesses, workspace.copy_of(thetas), shapes});
    return workspace.fetch(shapes, size_of(thetas));
  };

  const int points = 30 + static_cast<int>(std::sqrt(n));
  std::vector<double> thetas(to_size(points));
  for (int j = 0; j < points; ++j) {
    thetas[to_size(j)] = 1 / x.back() + (1 - std::sqrt(points / (j + 0.5))) / (3 * quartile);
  }
  std::vector<double> profile = shapes_at(thetas);
  for (std::size_t j = 0; j < thetas.size(); ++j) {
    profile[j] = n * (std::log(-thetas[j] / profile[j]) - profile[j] - 1);
  }
  const double peak = std::ranges::max(profile);
  double total = 0;
  double theta = 0;
  for (std::size_t j = 0; j < thetas.size(); ++j) {
    total += std::exp(profile[j] - peak);
    theta += std::exp(profile[j] - peak) * thetas[j];
  }
  theta /= total;
  const double shape = shapes_at({&theta, 1})[0];
  if (!std::isfinite(shape / theta)) return std::nullopt;
  return Pareto{(n * shape + 5) / (n + 10), -shape / theta};
}

/// Replaces ascending excesses over the cutoff by their fitted quantiles. The greatest weight is 1.
std::optional<double> smooth_tail(Workspace& workspace, std::vector<double>& excesses,
                                  double cutoff) {
  if (excesses.size() < 5) return std::nullopt;
  if (1 - cutoff < 1e-9) return std::nullopt;  // the tail is only rounding error
  const std::optional<Pareto> pareto = fit_pareto(workspace, excesses);
  if (!pareto) return std::nullopt;
  for (std::size_t i = 0; i < excesses.size(); ++i) {
    const double p = (static_cast<double>(i) + 0.5) / static_cast<double>(excesses.size());
    excesses[i] = std::min(
        pareto->scale * std::expm1(-pareto->shape * std::log1p(-p)) / pareto->shape, 1 - cutoff);
  }
  return pareto->shape;
}

Index tail_length(Index count) {
  const auto n = static_cast<double>(count);
  return static_cast<Index>(std::ceil(std::min(n / 5, 3 * std::sqrt(n))));
}

/// Sums are measured from the cutoff. Neither nearly equal weights nor a dominant tail then cancel.
struct Spread {
  double mean = 0;
  double variance = 0;  ///< Divided by the count.

  Spread(double count, double cutoff, const kernels::Shortfall& body,
         std::span<const double> excesses) {
    const double shift =
        (std::accumulate(excesses.begin(), excesses.end(), 0.0) - body.sum) / count;
    const double squares =
        std::inner_product(excesses.begin(), excesses.end(), excesses.begin(), body.squares);
    mean = cutoff + shift;
    variance = std::max(squares / count - shift * shift, 0.0);
  }
  [[nodiscard]] double efficiency() const { return mean * mean / (variance + mean * mean); }
};

[[noreturn]] void refuse_run(const Workspace& workspace, const double* log_weights,
                             kernels::Share run) {
  const std::vector<double> values = workspace.fetch(log_weights + run.first, run.count);
  const auto bad = std::ranges::find_if(values, [](double l) { return !(l < kInfinity); });
  throw InputError(fmt::format("log weight {} is {}", run.first + (bad - values.begin()) + 1,
                               std::isnan(*bad) ? "NaN" : "plus infinity"));
}

/// The `wanted` largest log weights, ascending. They lie in the runs with the largest peaks, so
/// only the peaks and those runs come to the host.
std::vector<double> largest(Workspace& workspace, const double* log_weights, Index count,
                            Index wanted) {
  const Index width = kernels::round_up(std::llround(2 * std::sqrt(count / wanted)), 16);
  kernels::WeightRuns runs{{kernels::ceil_div(count, width), width}, log_weights, count};
  auto* on_backend = workspace.array<double>(runs.items);
  workspace.backend().run(kernels::FindPeaks{runs, on_backend});
  const std::vector<double> peaks = workspace.fetch(on_backend, runs.items);
  if (const auto bad = std::ranges::find(peaks, kInfinity); bad != peaks.end()) {
    refuse_run(workspace, log_weights, kernels::share_of(bad - peaks.begin(), width, count));
  }

  std::vector<Index> order(peaks.size());
  std::iota(order.begin(), order.end(), 0);
  const auto peak_of = [&](Index run) { return peaks[to_size(run)]; };
  runs.items = std::min(wanted, runs.items);
  std::ranges::nth_element(order, order.begin() + runs.items - 1, std::greater(), peak_of);
  order.resize(to_size(runs.items));
  auto* gathered = workspace.array<double>(runs.items * width);
  workspace.backend().run(kernels::GatherRuns{runs, workspace.copy_of<Index>(order), gathered});
  std::vector<double> values = workspace.fetch(gathered, runs.items * width);

  const double least = runs.items == wanted ? peak_of(order.back()) : -kInfinity;
  std::erase_if(values, [least](double l) { return l < least; });
  std::ranges::nth_element(values, values.begin() + wanted - 1, std::greater());
  values.resize(to_size(wanted));
  std::ranges::sort(values);
  return values;
}

kernels::Shortfall sum_shortfalls(Workspace& workspace, const double* log_weights, Index count,
                                  double peak, double cutoff) {
  constexpr Index kWidth = 2048;
  const Index runs = kernels::ceil_div(count, kWidth);
  auto* sums = workspace.array<kernels::Shortfall>(runs);
  workspace.backend().run(
      kernels::SumShortfalls{{{runs, kWidth}, log_weights, count}, peak, cutoff, sums});
  kernels::Shortfall total;
  for (const kernels::Shortfall& part : workspace.fetch(sums, runs)) {
    total = {total.sum + part.sum, total.squares + part.squares,
             total.zero_weights + part.zero_weights};
  }
  return total;
}

}  // namespace

WeightsReport summarise_weights(Workspace& workspace, const double* log_weights, Index count) {
  const auto n = static_cast<double>(count);
  const Index tail = tail_length(count);
  std::vector<double> excesses = largest(workspace, log_weights, count, std::min(tail + 1, count));
  const double peak = excesses.back();
  Evidence evidence{-kInfinity, kInfinity, {}, 0, count, false};
  if (peak == -kInfinity) return {evidence, count};

  const double log_cutoff = excesses.front();
  const double cutoff = std::exp(log_cutoff - peak);
  excesses.erase(excesses.begin());
  double hill = 0;
  for (const double l : excesses) hill += (l - log_cutoff) / static_cast<double>(excesses.size());
  for (double& l : excesses) l = std::exp(l - peak) - cutoff;
  const kernels::Shortfall body = sum_shortfalls(workspace, log_weights, count, peak, cutoff);
  const Spread raw(n, cutoff, body, excesses);
  evidence.value = peak + std::log(raw.mean);
  if (count > 1) evidence.standard_error = std::sqrt(raw.variance / (n - 1)) / raw.mean;
  evidence.pareto_k = smooth_tail(workspace, excesses, cutoff);
  evidence.ess = n * Spread(n, cutoff, body, excesses).efficiency();

  // k-hat describes the tail's shape but not its size, so it cries wolf when the weights are nearly
  // equal. They are so if most draws count and the largest weight is a small share of the total.
  const bool nearly_equal = raw.efficiency() >= 0.5 && 1 / (raw.mean * n) <= 0.01;
  const bool light_tail =
      evidence.pareto_k && *evidence.pareto_k < std::min(1 - 1 / std::log10(n), kMostParetoK);
  evidence.reliable = n * raw.efficiency() >= kLeastEffectiveDraws && (nearly_equal || light_tail);
  return {.evidence = kernels::allow_for_rounding(evidence),
          .zero_weights = std::llround(body.zero_weights),
          .tail_length = size_of(excesses),
          .hill = std::isfinite(hill) ? hill : 0};
}

std::optional<double> smooth_log_weights(std::span<double> log_weights) {
  const Index tail = tail_length(size_of(log_weights));
  if (tail >= size_of(log_weights)) return {};
  std::vector<std::pair<double, std::size_t>> order(log_weights.size());
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = {log_weights[i], i};
  const auto largest = std::span(order).last(to_size(tail));
  std::ranges::nth_element(order, order.end() - tail - 1);
  std::ranges::sort(largest);
  const double peak = largest.back().first;
  const double cutoff = std::exp((order.end() - tail - 1)->first - peak);
  std::vector<double> excesses;
  excesses.reserve(largest.size());
  for (const auto& [log_weight, place] : largest)
    excesses.push_back(std::exp(log_weight - peak) - cutoff);
  const std::unique_ptr<Backend> host = make_host_backend();
  Workspace workspace(*host);
  const std::optional<double> shape = smooth_tail(workspace, excesses, cutoff);
  for (std::size_t i = 0; shape && i < excesses.size(); ++i)
    log_weights[largest[i].second] = peak + std::log(std::max(excesses[i] + cutoff, 1e-300));
  return shape;
}

Evidence summarise_weights(std::span<const double> log_weights) {
  const std::unique_ptr<Backend> host = make_host_backend();
  Workspace workspace(*host);
  return summarise_weights(workspace, log_weights.data(), size_of(log_weights)).evidence;
}

}  // namespace cuelbo::detail
