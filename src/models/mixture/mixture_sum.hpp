// A mixture's evidence summed over k.
//
// With more components than clusters the posterior has a host of modes, which no q covers. So a
// proposal measures the mass of a part of the posterior, at one k, and Markov chains measure what
// share of the whole that is. The proposal is the mean of the parameters' posteriors given a few of
// the chains' partitions (Fruhwirth-Schnatter 2004). The two meet in a bridge (Meng and Wong 1996),
// whose terms lie between 0 and 1 however narrow the proposal is.
#pragma once

#include "models/mixture/partition_chain.hpp"

namespace cuelbo::detail {

struct MixtureSum {
  Evidence evidence;
  Vector chances;  ///< The posterior probability of k = 1, 2, ...
  Vector chance_errors;
};

/// `priors` is as for the chains, and `typical_k` only sizes the work. The result does not count
/// the prior probability of a k.
MixtureSum sum_over_k(Session& session, MixtureRows& rows, std::span<const Component> priors,
                      Index typical_k, std::vector<PartitionChain> chains,
                      const FitOptions& options);

}  // namespace cuelbo::detail
