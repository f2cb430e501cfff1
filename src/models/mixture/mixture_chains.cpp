#include "models/mixture/mixture_chains.hpp"

#include <fmt/format.h>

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
                                      Index steps, double step_cost) {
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
  const double total =
      chances.leftCols(std::min(chances.cols(), kMostRelabelled)).colwise().sum().maxCoeff(&place);
  const Index k = place + 1;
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

class ChainsOverK final : public MarkovChains {
 public:
  ChainsOverK(const Job& job, MixtureRows& rows, std::span<const Component> priors, Index typical_k,
              std::vector<PartitionChain> chains, double shift)
      : session_(job.session),
        rows_(rows),
        priors_(priors),
        typical_k_(typical_k),
        chains_(std::move(chains)),
        shift_(shift),
        random_(job.options.seed, Purpose::evidence, 1) {}

  [[nodiscard]] Index count() const override { return size_of(chains_); }
  [[nodiscard]] double cost() const override {
    return static_cast<double>((rows_.points().cols() + 20 * (size_of(priors_) + 1)) *
                               (typical_k_ + 4)) *
           (std::pow(rows_.points().rows(), 2) + 40);
  }
  [[nodiscard]] std::string name_of(Index part) const override {
    return fmt::format("probability of k = {}", part + 1);
  }

  std::optional<Index> warm_up(Index steps) override {
    std::vector<RowMatrix> partitions = warm_up_chains(session_, chains_, steps, cost());
    if (partitions.empty()) return {};
    const Index part = partitions[0].rows() - 1;
    proposal_ =
        std::make_unique<PartitionProposal>(rows_, priors_[to_size(part)], std::move(partitions));
    return part;
  }

  Vector draw_proposal(Index draws) override {
    return proposal_->draw_weights(session_, draws, random_).array() + shift_;
  }

  ChainSteps advance(Index which, Index steps) override {
    PartitionChain& chain = chains_[to_size(which)];
    const Index k = proposal_->k();
    ChainSteps seen{.chances = RowMatrix(steps, size_of(priors_)),
                    .log_weights = Vector::Zero(steps)};
    RowMatrix mixtures(kMixturesAtOnce * k, chain.statistics().cols());
    std::vector<Index> waiting;  // the steps that drew those mixtures
    for (Index step = 0; step < steps; ++step) {
      chain.step();
      seen.chances.row(step) = chain.chances();
      if (chain.statistics().rows() <= k) {
        mixtures.middleRows(size_of(waiting) * k, k) =
            draw_mixtures(proposal_->prior(), padded_to(chain.statistics(), k), 1, random_);
        waiting.push_back(step);
      }
      if (size_of(waiting) == kMixturesAtOnce || (step + 1 == steps && !waiting.empty())) {
        const Vector weights = proposal_->weigh(mixtures.topRows(size_of(waiting) * k));
        for (Index i = 0; const Index place : waiting)
          seen.log_weights[place] = weights[i++] + shift_;
        waiting.clear();
      }
      session_.advance(1);
    }
    return seen;
  }

 private:
  Session& session_;
  MixtureRows& rows_;
  std::span<const Component> priors_;
  Index typical_k_;
  std::vector<PartitionChain> chains_;
  double shift_;
  Random random_;
  std::unique_ptr<PartitionProposal> proposal_;
};

}  // namespace

std::unique_ptr<MarkovChains> chains_over_k(const Job& job, MixtureRows& rows,
                                            std::span<const Component> priors, Index typical_k,
                                            std::vector<PartitionChain> chains, double shift) {
  return std::make_unique<ChainsOverK>(job, rows, priors, typical_k, std::move(chains), shift);
}

}  // namespace cuelbo::detail
