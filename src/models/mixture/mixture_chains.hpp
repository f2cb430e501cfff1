// A mixture's evidence summed over k.
//
// With more components than clusters the posterior has a host of modes, which no q covers. So it is
// left to bridge sampling, whose parts are the values of k. The proposal is the mean of the
// parameters' posteriors given a few of the chains' partitions (Fruhwirth-Schnatter 2004).
#pragma once

#include "infer/evidence/bridge.hpp"
#include "models/mixture/partition_chain.hpp"

namespace cuelbo::detail {

/// `priors` is as for the chains, and `typical_k` only sizes the work. `shift` is added to every
/// log weight.
std::unique_ptr<MarkovChains> chains_over_k(const Job& job, MixtureRows& rows,
                                            std::span<const Component> priors, Index typical_k,
                                            std::vector<PartitionChain> chains, double shift);

}  // namespace cuelbo::detail
