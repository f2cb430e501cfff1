// Population Monte Carlo: a mixture adapts to pilot draws, and is then the proposal.
#pragma once

#include "infer/common/budget.hpp"
#include "infer/evidence/defensive_mixture.hpp"

namespace cuelbo::detail {

/// The log of the joint density at each column, or of an unbiased estimate of it.
using LogJoints = std::function<Vector(const Matrix& points)>;

/// Rounds of `each` pilot draws, weighted against the mean of all the rounds' proposals. Returns
/// the draws' weights, which add up to 1.
Vector adapt_to_pilots(DefensiveMixture& proposal, const LogJoints& log_joints, Index each,
                       int most_rounds, Random& random);

/// Draws of some unknowns, with the rest drawn given them.
struct Completed {
  Vector log_joints;  ///< As for LogJoints, and NaN where it could not be found.
  Matrix unknowns;
};

/// Adapts the proposal and samples from it. `cost` is that of completing one point. It gives
/// nothing if draws that matter cannot be completed.
std::optional<Integral> sample_population(const Job& job, const Located& located,
                                          DefensiveMixture proposal,
                                          const std::function<Completed(const Matrix&)>& complete,
                                          double cost);

}  // namespace cuelbo::detail
