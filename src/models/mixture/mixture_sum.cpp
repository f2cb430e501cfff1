#include "models/mixture/mixture_sum.hpp"

#include "estimate/autocorrelation.hpp"
#include "estimate/importance.hpp"
#include "infer/budget.hpp"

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
  // The spread of a few independent draws is itself in doubt.
  const double doubt = std::max(kLeastEffectiveDraws / worth, 1.0);
  return {.value = series.mean(), .error = std::sqrt(doubt * variance / worth), .worth = worth};
}

double logistic_of(double x) { return 1 / (1 + std::exp(-x)); }

/// How many mixtures go to the back end together.
constexpr Index kMixturesAtOnce = 64;

/// With a row of zeros for each empty component.
RowMatrix padded_to(const RowMatrix& statistics, Index k) {
  RowMatrix all = RowMatrix::Zero(k, statistics.cols());
  all.topRows(statistics.rows()) = statistics;
  return all;
}

/// An even mixture of the parameters' posteriors given several partitions, each with every order of
/// its components.
class PartitionProposal {
 public:
  /// Each partition's statistics have a row for each of the k components.
  PartitionProposal(MixtureRows& rows, const Component& prior, std::vector<RowMatrix> partitions)
      : rows_(rows), prior_(prior), partitions_(std::move(partitions)) {
    log_marginals_ = Vector::NullaryExpr(size_of(partitions_), [&](Index i) {
      return log_marginal(prior, partitions_[to_size(i)], k());
    });
  }

  [[nodiscard]] Index k() const { return partitions_[0].rows(); }
  [[nodiscard]] const Component& prior() const { return prior_; }

  /// The log of the joint density over the proposal's, at mixtures of k components.
  [[nodiscard]] Vector weigh(const RowMatrix& mixtures) const {
    Vector weights = rows_.log_likelihoods(mixtures, k());
    Vector logs(log_marginals_.size());
    for (Index draw = 0; draw < weights.size(); ++draw) {
      for (Index i = 0; const RowMatrix& own : partitions_)
        logs[i++] = log_mean_over_orders(mixtures.middleRows(draw * k(), k()) * own.transpose());
      weights[draw] -= log_sum_exp(logs - log_marginals_) - std::log(logs.size());
    }
    return weights;
  }

  /// At least `count` log weights, as many from each partition. They take turns.
  [[nodiscard]] Vector draw_weights(Session& session, Index count, Random& random) const {
    const Index each = kernels::ceil_div(count, size_of(partitions_));
    Matrix weights(size_of(partitions_), each);
    for (Index i = 0; i < weights.rows(); ++i) {
      for (Index first = 0; first < each; first += kMixturesAtOnce) {
        const Index more = std::min(kMixturesAtOnce, each - first);
        weights.row(i).segment(first, more) =
            weigh(draw_mixtures(prior_, partitions_[to_size(i)], more, random));
        session.advance(more);
      }
    }
    return weights.reshaped();
  }

 private:
  MixtureRows& rows_;
  const Component& prior_;
  std::vector<RowMatrix> partitions_;
  Vector log_marginals_;
};

/// Runs the chains in, and gives some of their partitions at the likeliest k whose orders can be
/// counted. There are none if they found no such k.
std::vector<RowMatrix> warm_up_chains(Session& session, std::span<PartitionChain> chains,
                                      Index sweeps, double sweep_cost) {
  constexpr Index kKeptOfEach = 32;
  std::vector<RowMatrix> seen;
  std::vector<double> seen_chances;
  for (PartitionChain& chain : chains) {
    for (Index left = sweeps - 1; left >= 0; --left) {
      chain.sweep();
      session.advance(1);
      if (2 * left >= sweeps || left % kernels::ceil_div(sweeps, 2 * kKeptOfEach) != 0) continue;
      seen.push_back(chain.statistics());
      seen_chances.insert(seen_chances.end(), chain.chances().begin(), chain.chances().end());
    }
  }
  const auto chances = as_rows(seen_chances, chains[0].chances().size());
  Index place = 0;
  const double total =
      chances.leftCols(std::min(chances.cols(), kMostRelabelled)).colwise().sum().maxCoeff(&place);
  const Index k = place + 1;
  // Weighing a mixture against them all costs about as much as a sweep.
  const double of_one = static_cast<double>(k * ((Index{4} << k) + k * seen[0].cols())) + 3000;
  const double wanted = std::floor(std::clamp(sweep_cost / of_one, 4.0, 64.0));
  std::vector<RowMatrix> chosen;
  double passed = 0;
  for (Index i = 0; total > 0 && i < chances.rows(); ++i) {
    passed += chances(i, place) / total * wanted;
    while (static_cast<double>(chosen.size()) + 0.5 < passed)
      chosen.push_back(padded_to(seen[to_size(i)], k));
  }
  return chosen;
}

/// Appends a record of each sweep: the chances of every k, and then the bridge's term.
void run_chain(Session& session, PartitionChain& chain, Index sweeps,
               const PartitionProposal& proposal, double log_middle, Random& random,
               std::vector<double>& records) {
  const Index k = proposal.k();
  RowMatrix mixtures(kMixturesAtOnce * k, chain.statistics().cols());
  std::vector<std::size_t> waiting;  // the places of those mixtures' terms
  for (Index done = 1; done <= sweeps; ++done) {
    chain.sweep();
    records.insert(records.end(), chain.chances().begin(), chain.chances().end());
    records.push_back(chain.chances()[k - 1]);
    if (chain.statistics().rows() <= k) {
      mixtures.middleRows(size_of(waiting) * k, k) =
          draw_mixtures(proposal.prior(), padded_to(chain.statistics(), k), 1, random);
      waiting.push_back(records.size() - 1);
    }
    if (size_of(waiting) == kMixturesAtOnce || (done == sweeps && !waiting.empty())) {
      const Vector weights = proposal.weigh(mixtures.topRows(size_of(waiting) * k));
      for (Index i = 0; const std::size_t place : waiting)
        records[place] *= logistic_of(log_middle - weights[i++]);
      waiting.clear();
    }
    session.advance(1);
  }
}

}  // namespace

MixtureSum sum_over_k(Session& session, MixtureRows& rows, std::span<const Component> priors,
                      Index typical_k, std::vector<PartitionChain> chains,
                      const FitOptions& options) {
  // An error of e rests on about 1 / e^2 independent visits to the proposal's part.
  constexpr double kAmpleError = 0.1;
  constexpr double kMostError = 0.2;
  const Index width = size_of(priors) + 1;
  const double sweep_cost =
      static_cast<double>((rows.points().cols() + 20 * width) * (typical_k + 4)) *
      (std::pow(rows.points().rows(), 2) + 40);
  const auto affordable = static_cast<Index>(std::clamp(1e9 / sweep_cost, 512.0, 32768.0));
  Budget budget(sweep_cost, options);
  // Rare moves between modes need many sweeps to show, so the first round ignores the target.
  budget.most = options.max_samples.value_or(affordable);
  budget.first = std::min<Index>(budget.most, 8192);
  const Index most_in_doubt = options.max_samples.value_or(4 * affordable);

  MixtureSum sum{.evidence = {}, .chances = Vector(width - 1), .chance_errors = Vector(width - 1)};
  std::vector<RowMatrix> partitions = warm_up_chains(
      session, chains, kernels::ceil_div(budget.first, 4 * size_of(chains)), sweep_cost);
  if (partitions.empty()) return sum;
  const Component& prior = priors[to_size(partitions[0].rows() - 1)];
  const PartitionProposal proposal(rows, prior, std::move(partitions));
  Random random(options.seed + 1);
  const Vector log_weights = proposal.draw_weights(session, budget.first / 2, random);
  const double log_middle = log_sum_exp(log_weights) - std::log(log_weights.size());
  const ChainMean of_proposal =
      mean_of_chains(log_weights.unaryExpr([&](double l) { return logistic_of(l - log_middle); }));

  std::vector<std::vector<double>> records(chains.size());
  for (Index wanted = budget.first, made = 0; made < wanted;) {
    made = wanted;
    const Index each = made / size_of(chains);
    RowMatrix all(each * size_of(chains), width);
    for (std::size_t c = 0; c < chains.size(); ++c) {
      run_chain(session, chains[c], each - size_of(records[c]) / width, proposal, log_middle,
                random, records[c]);
      all.middleRows(static_cast<Index>(c) * each, each) = as_rows(records[c], width);
    }
    for (Index j = 0; j < width - 1; ++j) {
      const ChainMean chance = mean_of_chains(all.col(j));
      sum.chances[j] = chance.value;
      sum.chance_errors[j] = chance.error;
    }
    const ChainMean of_chains = mean_of_chains(all.col(width - 1));
    const double own_error = of_chains.error / of_chains.value;
    Evidence& e = sum.evidence;
    e.value = log_middle + std::log(of_proposal.value / of_chains.value);
    e.standard_error = std::hypot(of_proposal.error / of_proposal.value, own_error);
    e.ess = of_chains.worth;
    e.samples = all.rows();
    e.reliable = e.standard_error <= kMostError;
    wanted =
        own_error <= kAmpleError ? budget.next(made, own_error) : std::min(2 * made, most_in_doubt);
  }
  return sum;
}

}  // namespace cuelbo::detail
