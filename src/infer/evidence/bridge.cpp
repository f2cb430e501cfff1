#include "infer/evidence/bridge.hpp"

#include "estimate/autocorrelation.hpp"
#include "estimate/importance.hpp"
#include "infer/common/budget.hpp"
#include "infer/evidence/methods.hpp"

namespace cuelbo::detail {
namespace {

struct ChainMean {
  double value = 0;
  double error = 0;
  double worth = 0;  ///< In independent draws.
};

/// `time` is how many values in a row are worth one independent draw.
ChainMean mean_of(const Vector& series, double time) {
  const double worth = static_cast<double>(series.size()) / time;
  const double variance = (series.array() - series.mean()).square().mean();
  // The spread of a few independent draws is itself in doubt.
  const double doubt = std::max(kLeastEffectiveDraws / worth, 1.0);
  return {.value = series.mean(), .error = std::sqrt(doubt * variance / worth), .worth = worth};
}

/// Of chains laid end to end, so that chains which disagree count as one long correlation.
ChainMean mean_of_chains(const Vector& series) {
  return mean_of(series, autocorrelation_time(flatten(series)));
}

double logistic_of(double x) { return 1 / (1 + std::exp(-x)); }

/// Appends a row for each step: the chance of every part, and then the bridge's term.
void record(const ChainSteps& steps, Index part, double log_middle, std::vector<double>& records) {
  for (Index i = 0; i < steps.chances.rows(); ++i) {
    records.insert(records.end(), steps.chances.row(i).begin(), steps.chances.row(i).end());
    records.push_back(steps.chances(i, part) * logistic_of(log_middle - steps.log_weights[i]));
  }
}

Integral run_bridge(MarkovChains& chains, const FitOptions& options) {
  // An error of e rests on about 1 / e^2 independent visits to the proposal's part.
  constexpr double kAmpleError = 0.1;
  constexpr double kMostError = 0.2;
  constexpr double kShownChance = 5e-4;
  const auto affordable = static_cast<Index>(std::clamp(1e9 / chains.cost(), 512.0, 32768.0));
  Budget budget(chains.cost(), options);
  // Rare moves between modes need many steps to show, so the first round ignores the target.
  budget.most = options.max_samples.value_or(affordable);
  budget.first = std::min<Index>(budget.most, 8192);
  const Index most_in_doubt = options.max_samples.value_or(4 * affordable);

  Integral integral;
  const std::optional<Index> part =
      chains.warm_up(kernels::ceil_div(budget.first, 4 * chains.count()));
  if (!part) return integral;
  const Vector log_weights = chains.draw_proposal(budget.first / 2);
  const double log_middle = log_sum_exp(log_weights) - std::log(log_weights.size());
  const ChainMean of_proposal =
      mean_of(log_weights.unaryExpr([&](double l) { return logistic_of(l - log_middle); }), 1);

  std::vector<std::vector<double>> records(to_size(chains.count()));
  RowMatrix all;
  for (Index wanted = budget.first, made = 0; made < wanted;) {
    const Index before = made / chains.count();
    made = wanted;
    const Index each = made / chains.count();
    std::vector<double> joined;
    for (Index chain = 0; std::vector<double>& own : records) {
      record(chains.advance(chain++, each - before), *part, log_middle, own);
      joined.insert(joined.end(), own.begin(), own.end());
    }
    all = as_rows(joined, size_of(records[0]) / each);
    const ChainMean of_chains = mean_of_chains(all.col(all.cols() - 1));
    const double own_error = of_chains.error / of_chains.value;
    const double error = std::hypot(of_proposal.error / of_proposal.value, own_error);
    integral.evidence = {.value = log_middle + std::log(of_proposal.value / of_chains.value),
                         .standard_error = error,
                         .pareto_k = {},
                         .ess = of_chains.worth,
                         .samples = all.rows(),
                         .reliable = error <= kMostError};
    wanted =
        own_error <= kAmpleError ? budget.next(made, own_error) : std::min(2 * made, most_in_doubt);
  }
  const Index parts = all.cols() - 1;
  for (Index j = 0; parts > 1 && j < parts; ++j) {
    const ChainMean chance = mean_of_chains(all.col(j));
    if (chance.value >= kShownChance)
      integral.figures.push_back({chains.name_of(j), chance.value, chance.error});
  }
  return integral;
}

std::optional<Integral> integrate_by_bridge(const Job& job, Fitted& fitted) {
  // A bound that counts the copies of a mode is too high by up to about this, where they overlap.
  constexpr double kOverlap = 0.5;
  auto* offer = dynamic_cast<StartsChains*>(fitted.latents.get());
  const std::unique_ptr<MarkovChains> chains = offer == nullptr ? nullptr : offer->start_chains();
  if (!chains) return {};
  Integral integral = run_bridge(*chains, job.options);
  const auto is_higher = [&](const Figure& bound) {
    return integral.evidence.value < bound.value - kOverlap;
  };
  if (!integral.evidence.reliable || std::ranges::any_of(fitted.bounds.others, is_higher))
    integral.findings.add(doubt::kChainsDisagree);
  return integral;
}

}  // namespace

const EvidenceMethod kBridge{.name = Evidence::Method::bridge, .integrate = integrate_by_bridge};

}  // namespace cuelbo::detail
