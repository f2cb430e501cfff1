// A mixture's evidence summed over k.
//
// With more components than clusters the posterior has a host of modes, which no q covers. So q
// measures the mass near one mode, at one k, and Markov chains measure what share of the whole that
// is. The two meet in a bridge (Meng and Wong 1996), whose terms lie between 0 and 1 however narrow
// q is.
#pragma once

#include "latent/partition_chain.hpp"

namespace cuelbo::detail {

struct MixtureSum {
  Evidence evidence;
  Vector chances;  ///< The posterior probability of k = 1, 2, ...
  Vector chance_errors;
};

/// `log_weights` are at draws of `q`, with relabellings, and `priors` is as for the chains. Neither
/// the weights nor the result count the prior probability of a k.
MixtureSum sum_over_k(Session& session, const MixtureFactors& q,
                      std::span<const double> log_weights, std::span<const Component> priors,
                      std::vector<PartitionChain> chains, const FitOptions& options);

}  // namespace cuelbo::detail
