#include "models/mixture/mixture_chains.hpp"

#include <fmt/format.h>

#include <boost/random/discrete_distribution.hpp>

#include "models/mixture/partition_chain.hpp"

namespace cuelbo::detail {
namespace {

/// How many mixtures go to the back end together.
constexpr Index kMixturesAtOnce = 64;

/// With a row of zeros for each empty component.
RowMatrix padded_to(const RowMatrix& statistics, Index k) {
  RowMatrix all = RowMatrix::Zero(k, statistics.cols());
  all.topRows(statistics.rows()) = statistics;
  return all;
}

/// A mixture of the parameters' posteriors given several partitions, each with every order of its
/// components.
class PartitionProposal {
 public:
  /// Each partition's statistics have a row for each of the k components. The odds may have any
  /// sum.
  PartitionProposal(MixtureRows& rows, const Component& prior, std::vector<RowMatrix> partitions,
                    const std::vector<double>& odds)
      : rows_(rows),
        prior_(prior),
        partitions_(std::move(partitions)),
        choose_(odds.begin(), odds.end()),
        log_factors_(size_of(odds)) {
    const double total = as_vector(odds).sum();
    for (std::size_t i = 0; i < odds.size(); ++i)
      log_factors_[static_cast<Index>(i)] =
          std::log(odds[i] / total) - log_marginal(prior, partitions_[i], k());
  }

  [[nodiscard]] Index k() const { return partitions_[0].rows(); }
  [[nodiscard]] const Component& prior() const { return prior_; }

  [[nodiscard]] RowMatrix draw(Index count, Random& random) const {
    RowMatrix mixtures(count * k(), partitions_[0].cols());
    for (Index i = 0; i < count; ++i)
      mixtures.middleRows(i * k(), k()) =
          draw_mixtures(prior_, partitions_[choose_(random)], 1, random);
    return mixtures;
  }

  /// The log of the joint density over the proposal's, at mixtures of k components.
  [[nodiscard]] Vector weigh(const RowMatrix& mixtures) const {
    Vector weights = rows_.log_likelihoods(mixtures, k());
    for (Index i = 0; i < weights.size(); ++i)
      weights[i] -= log_density_over_prior(mixtures.middleRows(i * k(), k()));
    return weights;
  }

 private:
  // The sum over orders is dear, so it is made only where giving each cluster its best component,
  // which overstates that sum, leaves a term that could matter.
  [[nodiscard]] double log_density_over_prior(const RowMatrix& mixture) const {
    constexpr double kNegligibleNats = 25;
    std::vector<Matrix> fits;
    fits.reserve(partitions_.size());
    Vector logs = log_factors_;
    for (Index i = 0; const RowMatrix& own : partitions_)
      logs[i++] += fits.emplace_back(mixture * own.transpose()).colwise().maxCoeff().sum();
    const auto exact = [&](Index i) {
      return log_factors_[i] + log_mean_over_orders(fits[to_size(i)]);
    };
    Index top = 0;
    logs.maxCoeff(&top);
    logs[top] = exact(top);
    for (Index i = 0; i < logs.size(); ++i) {
      if (i != top && logs[i] > logs[top] - kNegligibleNats) logs[i] = exact(i);
    }
    return log_sum_exp(logs);
  }

  MixtureRows& rows_;
  const Component& prior_;
  std::vector<RowMatrix> partitions_;
  boost::random::discrete_distribution<std::size_t> choose_;
  Vector log_factors_;
};

/// Runs the chains in, and gives some of their partitions at the likeliest k whose orders can be
/// counted. There are none if they found no such k.
std::vector<RowMatrix> warm_up_chains(Session& session, std::span<PartitionChain> chains,
                                      Index least_k, Index steps, double step_cost) {
  constexpr Index kKeptOfEach = 32;
  std::vector<RowMatrix> seen;
  std::vector<double> seen_chances;
  for (PartitionChain& chain : chains) {
    for (Index left = steps - 1; left >= 0; --left) {
      chain.step();
      session.advance(1);
      if (2 * left >= steps || left % kernels::ceil_div(steps, 2 * kKeptOfEach) != 0) continue;
      seen.push_back(chain.statistics());
      seen_chances.insert(seen_chances.end(), chain.chances().begin(), chain.chances().end());
    }
  }
  const auto chances = as_rows(seen_chances, chains[0].chances().size());
  Index place = 0;
  const double total = chances.leftCols(std::min(chances.cols(), kMostRelabelled - least_k + 1))
                           .colwise()
                           .sum()
                           .maxCoeff(&place);
  const Index k = least_k + place;
  // Weighing a mixture against them all costs about as much as a step.
  const double of_one = static_cast<double>(k * ((Index{4} << k) + k * seen[0].cols())) + 3000;
  const double wanted = std::floor(std::clamp(step_cost / of_one, 4.0, 64.0));
  std::vector<RowMatrix> chosen;
  double passed = 0;
  for (Index i = 0; total > 0 && i < chances.rows(); ++i) {
    passed += chances(i, place) / total * wanted;
    while (static_cast<double>(chosen.size()) + 0.5 < passed)
      chosen.push_back(padded_to(seen[to_size(i)], k));
  }
  return chosen;
}

class PartitionChains final : public MarkovChains {
 public:
  PartitionChains(const Job& job, MixtureRows& rows, const MixtureModes& modes, ChainsPlan plan)
      : session_(job.session),
        rows_(rows),
        modes_(modes),
        plan_(std::move(plan)),
        random_(job.options.seed, Purpose::evidence, 1) {
    for (const Clustering* start : plan_.starts)
      chains_.emplace_back(rows.points(), plan_.priors, plan_.least_k,
                           start->q().responsibilities(),
                           Random(job.options.seed, Purpose::chain, size_of(chains_)));
  }

  [[nodiscard]] Index count() const override { return size_of(chains_); }
  [[nodiscard]] double cost() const override {
    return static_cast<double>((rows_.points().cols() + 20 * (size_of(plan_.priors) + 1)) *
                               (modes_.best().k() + 4)) *
           (std::pow(rows_.points().rows(), 2) + 40);
  }
  [[nodiscard]] std::string name_of(Index part) const override {
    return fmt::format("probability of k = {}", plan_.least_k + part);
  }

  std::optional<Index> warm_up(Index steps) override {
    std::vector<RowMatrix> partitions =
        warm_up_chains(session_, chains_, plan_.least_k, steps, cost());
    if (partitions.empty()) return {};
    const Index k = partitions[0].rows();
    std::vector<double> odds(partitions.size(), 1 / static_cast<double>(partitions.size()));
    jumps_ = k == modes_.best().k() && modes_.all().size() > 1;
    if (jumps_) {
      // The chains started evenly among the modes, so the modes' own shares count for more.
      constexpr double kOddsOfModes = 3;
      for (const double share : modes_.shares()) odds.push_back(kOddsOfModes * share);
      for (const Clustering& mode : modes_.all()) partitions.push_back(mode.q().statistics());
    }
    const Index part = k - plan_.least_k;
    proposal_ = std::make_unique<PartitionProposal>(rows_, plan_.priors[to_size(part)],
                                                    std::move(partitions), odds);
    return part;
  }

  Vector draw_proposal(Index draws) override {
    Vector weights(draws);
    for (Index first = 0; first < draws; first += kMixturesAtOnce) {
      const Index more = std::min(kMixturesAtOnce, draws - first);
      weights.segment(first, more) = proposal_->weigh(proposal_->draw(more, random_));
      session_.advance(more);
    }
    return weights.array() + plan_.shift;
  }

  ChainSteps advance(Index which, Index steps) override {
    constexpr Index kStepsOfJump = 4;
    PartitionChain& chain = chains_[to_size(which)];
    const Index k = proposal_->k();
    ChainSteps seen{.chances = RowMatrix(steps, size_of(plan_.priors)),
                    .log_weights = Vector::Zero(steps)};
    RowMatrix mixtures(kMixturesAtOnce * k, chain.statistics().cols());
    std::vector<Index> waiting;  // the steps that drew those mixtures
    for (Index step = 0; step < steps; ++step) {
      if (jumps_ && step % kStepsOfJump == 0 && chain.k() == k) jump(chain);
      chain.step();
      seen.chances.row(step) = chain.chances();
      if (chain.statistics().rows() <= k) {
        mixtures.middleRows(size_of(waiting) * k, k) = draw_given(chain);
        waiting.push_back(step);
      }
      if (size_of(waiting) == kMixturesAtOnce || (step + 1 == steps && !waiting.empty())) {
        const Vector weights = proposal_->weigh(mixtures.topRows(size_of(waiting) * k));
        for (Index i = 0; const Index place : waiting)
          seen.log_weights[place] = weights[i++] + plan_.shift;
        waiting.clear();
      }
      session_.advance(1);
    }
    return seen;
  }

 private:
  RowMatrix draw_given(const PartitionChain& chain) {
    return draw_mixtures(proposal_->prior(), padded_to(chain.statistics(), proposal_->k()), 1,
                         random_);
  }

  /// An independence Metropolis-Hastings step for the parameters, with the labels summed out.
  void jump(PartitionChain& chain) {
    const RowMatrix proposed = proposal_->draw(1, random_);
    RowMatrix both(2 * proposed.rows(), proposed.cols());
    both << proposed, draw_given(chain);
    const Vector weights = proposal_->weigh(both);
    if (!(std::log(random_.uniform()) < weights[0] - weights[1])) return;
    chain.draw_labels(rows_.responsibilities(proposed));
  }

  Session& session_;
  MixtureRows& rows_;
  const MixtureModes& modes_;
  ChainsPlan plan_;
  Random random_;
  std::vector<PartitionChain> chains_;
  std::unique_ptr<PartitionProposal> proposal_;
  bool jumps_ = false;
};

}  // namespace

std::unique_ptr<MarkovChains> start_partition_chains(const Job& job, MixtureRows& rows,
                                                     const MixtureModes& modes, ChainsPlan plan) {
  return std::make_unique<PartitionChains>(job, rows, modes, std::move(plan));
}

}  // namespace cuelbo::detail
