// The figures that a fit reports, from fresh draws.
#pragma once

#include <functional>

#include "infer/budget.hpp"
#include "infer/fitters/optimise.hpp"

namespace cuelbo::detail {

Estimate report_elbo(Session& session, const Model& model, const Distribution& q,
                     const Budget& budget, std::uint64_t seed);
Estimate report_bound(const Job& job, const Distribution& q, const Bound& bound, Purpose purpose,
                      const Budget& budget);

/// How the warning of an unreliable evidence begins.
inline constexpr std::string_view kUnreliableEvidence =
    "The log evidence and posterior summary are unreliable";

/// Whether more draws might make it reliable.
inline bool is_promising(const Evidence& e) {
  return e.ess > 0.002 * static_cast<double>(e.samples) + 10;
}

/// Of tuned parameters, and of stopping early.
void add_common_warnings(Fit& fit);

/// A figure that needed no draws.
inline Estimate exactly(double value) { return {value, 0, true, 0, {}}; }
inline Evidence exact_evidence(double value) {
  return kernels::allow_for_rounding(Evidence{value, 0, {}, 0, 0, true});
}

/// Sets the ELBO, and the importance-weighted bound at K = 1.
void set_elbo(Fit& fit, const Estimate& elbo);

/// Gives this many more log weights, at independent draws of q.
using DrawWeights = std::function<std::vector<double>(Index count)>;
/// Sets the importance-weighted bound and the log evidence, and returns the mean log weight. With
/// `refines`, it draws until the evidence meets its target, unless that is hopeless.
Estimate report_weights(Session& session, Fit& fit, const DrawWeights& draw, const Budget& budget,
                        Index k, bool refines = true);

/// Puts the best bound in place of the log evidence, and says why.
void fall_back_on_bound(Fit& fit, std::string_view reason);
/// The same, if the evidence is not reliable.
void fall_back_if_unreliable(Fit& fit);

/// Refuses the options that choose a q or how to optimise it, for a model that has one way.
void refuse_choices_of_q(const Model& model, const FitOptions& options, bool takes_batches = false);

}  // namespace cuelbo::detail
