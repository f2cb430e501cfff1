// Bridge sampling (Meng and Wong 1996), for a posterior that no proposal covers. A proposal
// measures the mass of one part of it, and Markov chains measure what share of the whole that is.
// The bridge's terms lie between 0 and 1, however narrow the proposal is.
#pragma once

#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// What some steps of a chain saw, with a row for each step.
struct ChainSteps {
  /// Given the state, the probability of each part of the posterior.
  RowMatrix chances;
  /// The log of the joint density over the proposal's, at a draw of the proposal's part given the
  /// state. It is ignored where that part has no chance.
  Vector log_weights;
};

/// Chains over a posterior that has parts, with a proposal for one of them.
class MarkovChains {
 public:
  virtual ~MarkovChains() = default;

  [[nodiscard]] virtual Index count() const = 0;
  /// Of one step, as in Density::cost.
  [[nodiscard]] virtual double cost() const = 0;
  /// Of a part's probability among the fit's figures.
  [[nodiscard]] virtual std::string name_of(Index part) const = 0;

  /// Runs every chain in, and makes the proposal. Returns its part, unless none can have one.
  virtual std::optional<Index> warm_up(Index steps) = 0;
  /// The log weights of this many independent draws of the proposal.
  virtual Vector draw_proposal(Index draws) = 0;
  virtual ChainSteps advance(Index chain, Index steps) = 0;
};

/// What a LatentQ offers if it can start such chains.
class StartsChains {
 public:
  virtual ~StartsChains() = default;
  /// Nothing, if q itself serves. A chain should start at every mode that matters, so that chains
  /// which cannot pass between them disagree.
  [[nodiscard]] virtual std::unique_ptr<MarkovChains> start_chains() = 0;
};

}  // namespace cuelbo::detail
