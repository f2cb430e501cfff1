// A regression as a traced graph. This is the general path, which takes any prior and any term.
// The fused kernels are fast paths for the usual cases, and are tested against it.
#pragma once

#include "models/regression/spec.hpp"
#include "models/traced/node.hpp"

namespace cuelbo::detail {

/// A matrix, given row after row, times a vector.
Value matrix_product(std::vector<double> matrix, const Value& vector);

/// As PriorDensity::at, of an unconstrained coordinate.
Value log_prior_of(const Value& z, const kernels::PriorDensity& prior);
/// Appends the terms for a vector of those.
void add_priors(const Value& unknowns, std::span<const kernels::PriorDensity> priors,
                std::vector<Value>& terms);

/// The unknowns are the spec's parameters. With (1 | g), `groups` has each row's level, and each
/// level's standardised effect is a further unknown, which is reported as the effect itself.
Model lower_regression(const RegressionSpec& spec, std::span<const std::uint32_t> groups = {});

}  // namespace cuelbo::detail
