// The bounds that a fit reports, from fresh draws.
#pragma once

#include "estimate/draws.hpp"
#include "infer/common/budget.hpp"
#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// An importance-weighted bound needs this many groups for its error.
inline constexpr Index kLeastGroups = 32;

Estimate report_elbo(const Job& job, const Distribution& q, const Budget& budget);
Estimate report_bound(const Job& job, const Distribution& q, const Bound& bound, Purpose purpose,
                      const Budget& budget);
/// At the options' k.
Estimate report_iw_bound(const Job& job, const Distribution& q, const Budget& budget);
/// The ELBO, the importance-weighted bound and the options' objective. An ELBO may be known.
Bounds report_bounds(const Job& job, const Distribution& q,
                     const std::optional<Estimate>& elbo = {});

/// Appends this many log weights of q, which must be finite.
void draw_more(Session& session, DrawsOfQ& draws, Index count);
/// How many the bounds need.
Index first_round(const DrawsOfQ& draws, const FitOptions& options);
/// Adds the bounds that draws of q give, making any that are missing.
void report_bounds(const Job& job, DrawsOfQ& draws, Bounds& bounds);

/// A figure that needed no draws.
inline Estimate exactly(double value) { return {.value = value, .reliable = true, .gradient = {}}; }

/// Throws an error that names the figure, unless it is finite.
void require_finite(double value, std::string_view figure);

}  // namespace cuelbo::detail
