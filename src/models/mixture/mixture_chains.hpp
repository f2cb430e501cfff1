// A mixture's evidence where no one q covers the posterior: summed over k, or at a k whose
// components may be empty, overlap, or share the clusters in several ways.
//
// It is left to bridge sampling, whose parts are the values of k. The proposal is the mean of the
// parameters' posteriors given a few of the chains' partitions (Fruhwirth-Schnatter 2004), and
// given the known modes. Chains cannot walk between those modes, so they jump by that proposal.
#pragma once

#include "infer/evidence/bridge.hpp"
#include "models/mixture/mixture_modes.hpp"

namespace cuelbo::detail {

struct ChainsPlan {
  std::vector<Component> priors;  ///< For each k that is allowed, the least first.
  Index least_k = 1;
  std::vector<const Clustering*> starts;  ///< One for each chain.
  double shift = 0;                       ///< Added to every log weight.
};

/// `modes` are those at the k with the best bound. They and the rows must outlive the chains.
std::unique_ptr<MarkovChains> start_partition_chains(const Job& job, MixtureRows& rows,
                                                     const MixtureModes& modes, ChainsPlan plan);

}  // namespace cuelbo::detail
