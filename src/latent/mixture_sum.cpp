#include "latent/mixture_sum.hpp"

#include "estimate/autocorrelation.hpp"
#include "estimate/importance.hpp"
#include "fit/budget.hpp"

namespace cuelbo::detail {
namespace {

struct ChainMean {
  double value = 0;
  double error = 0;
  double worth = 0;  ///< In independent draws.
};

/// Of chains laid end to end, so that chains which disagree count as one long correlation.
ChainMean mean_of_chains(const Vector& series) {
  const double worth = static_cast<double>(series.size()) / autocorrelation_time(flatten(series));
  const double variance = (series.array() - series.mean()).square().mean();
  return {.value = series.mean(), .error = std::sqrt(variance / worth), .worth = worth};
}

double logistic_of(double x) { return 1 / (1 + std::exp(-x)); }

/// Appends a record of each sweep: the chances of every k, and then the bridge's term.
void run_chain(Session& session, PartitionChain& chain, Index sweeps, const MixtureFactors& q,
               const Component& prior, double log_middle, Random& random,
               std::vector<double>& records) {
  constexpr Index kAtOnce = 64;
  const Index k = q.statistics().rows();
  RowMatrix mixtures(kAtOnce * k, q.statistics().cols());
  std::vector<std::size_t> waiting;  // the places of those mixtures' terms
  for (Index done = 1; done <= sweeps; ++done) {
    chain.sweep();
    records.insert(records.end(), chain.chances().begin(), chain.chances().end());
    records.push_back(chain.chances()[k - 1]);
    if (chain.statistics().rows() <= k) {
      RowMatrix statistics = RowMatrix::Zero(k, mixtures.cols());
      statistics.topRows(chain.statistics().rows()) = chain.statistics();
      mixtures.middleRows(size_of(waiting) * k, k) = draw_mixtures(prior, statistics, 1, random);
      waiting.push_back(records.size() - 1);
    }
    if (size_of(waiting) == kAtOnce || (done == sweeps && !waiting.empty())) {
      const std::vector<double> weights = q.weigh(mixtures.topRows(size_of(waiting) * k), true);
      for (std::size_t i = 0; i < waiting.size(); ++i)
        records[waiting[i]] *= logistic_of(log_middle - weights[i]);
      waiting.clear();
    }
    session.advance(1);
  }
}

}  // namespace

MixtureSum sum_over_k(Session& session, const MixtureFactors& q,
                      std::span<const double> log_weights, std::span<const Component> priors,
                      std::vector<PartitionChain> chains, const FitOptions& options) {
  // An error of e rests on about 1 / e^2 independent visits to q's mode.
  constexpr double kAmpleError = 0.1;
  constexpr double kMostError = 0.2;
  constexpr Index kWarmUpShare = 5;
  const Index k = q.statistics().rows();
  const Index width = size_of(priors) + 1;
  const double log_middle = summarise_weights(log_weights).value;
  const ChainMean of_q = mean_of_chains(
      as_vector(log_weights).unaryExpr([&](double l) { return logistic_of(l - log_middle); }));

  const double sweep_cost = (q.sizes().sum() + 20 * static_cast<double>(width)) *
                            static_cast<double>(k + 4) * (std::pow(priors[0].mean.size(), 2) + 40);
  const auto affordable = static_cast<Index>(std::clamp(1.5e9 / sweep_cost, 512.0, 32768.0));
  Budget budget(sweep_cost, options);
  // Rare moves between modes need many sweeps to show, so the first round does not follow the
  // target.
  budget.most = options.max_samples.value_or(affordable);
  budget.first = std::min<Index>(budget.most, 8192);
  const Index most_in_doubt = options.max_samples.value_or(4 * affordable);

  Random random(options.seed + 1);
  std::vector<std::vector<double>> records(chains.size());
  MixtureSum sum{.evidence = {}, .chances = Vector(width - 1), .chance_errors = Vector(width - 1)};
  for (Index wanted = budget.first, made = 0; made < wanted;) {
    made = wanted;
    const Index each = made / size_of(chains);
    const Index kept = each - each / kWarmUpShare;
    RowMatrix all(kept * size_of(chains), width);
    for (std::size_t c = 0; c < chains.size(); ++c) {
      run_chain(session, chains[c], each - size_of(records[c]) / width, q, priors[to_size(k - 1)],
                log_middle, random, records[c]);
      all.middleRows(static_cast<Index>(c) * kept, kept) =
          as_rows(records[c], width).bottomRows(kept);
    }
    for (Index j = 0; j < width - 1; ++j) {
      const ChainMean chance = mean_of_chains(all.col(j));
      sum.chances[j] = chance.value;
      sum.chance_errors[j] = chance.error;
    }
    const ChainMean of_chains = mean_of_chains(all.col(width - 1));
    const double own_error = of_chains.error / of_chains.value;
    Evidence& e = sum.evidence;
    e.value = log_middle + std::log(of_q.value / of_chains.value);
    e.standard_error = std::hypot(of_q.error / of_q.value, own_error);
    e.ess = of_chains.worth;
    e.samples = all.rows();
    e.reliable = e.ess >= kLeastEffectiveDraws && e.standard_error <= kMostError;
    wanted = e.reliable && own_error <= kAmpleError ? budget.next(made, own_error)
                                                    : std::min(2 * made, most_in_doubt);
  }
  return sum;
}

}  // namespace cuelbo::detail
