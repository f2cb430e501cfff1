#pragma once

#include "core/session.hpp"
#include "families/distribution.hpp"
#include "infer/budget.hpp"

namespace cuelbo::detail {

struct Posterior {
  Evidence evidence;
  std::vector<Marginal> marginals;
  /// Whether a user's model has no density over a sizeable part of the proposal.
  bool has_boundary = false;
  bool has_faults = false;  ///< Whether it was NaN at some draws.
  std::vector<std::string> warnings{};
};

/// Importance sampling, until the log evidence meets the budget's target or its draws run out.
Posterior sample_posterior(Session& session, const Model& model, const Distribution& proposal,
                           const Budget& budget, std::uint64_t seed);

/// A handful of weights would give sds near 0. If there are so few, this puts the plain moments of
/// `normal` in place of the weighted ones, and warns.
void fall_back_on_normal(Session& session, const Model& model, const Distribution& normal,
                         std::uint64_t seed, Posterior& posterior);

/// The root mean square of the differences between log weights in the session's precision and in
/// f64, on the same draws.
double rounding_error(Session& session, const Model& model, const Distribution& q,
                      std::uint64_t seed);

}  // namespace cuelbo::detail
