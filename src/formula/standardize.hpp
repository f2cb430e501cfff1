#pragma once

#include <string>
#include <vector>

#include "base/moments.hpp"
#include "formula/design.hpp"

namespace cuelbo::detail {

/// Refuses a column whose sd overflows.
void require_finite_ranges(const Design& design, const std::vector<Moments>& moments);

/// Divides each predictor by its sd, after centring it if there is an intercept to absorb the mean.
/// `values` and their `moments` are those of the fitted rows, before and after.
///
/// With an intercept, a constant column is an InputError, except that an interaction that is all
/// zeros is dropped with a warning. Without one, it is left as it is.
void standardize(Design& design, std::vector<double>& values, std::vector<Moments>& moments,
                 std::vector<std::string>& warnings);
void standardize(Design& design, CodedMatrix& values, std::vector<Moments>& moments,
                 std::vector<std::string>& warnings);

}  // namespace cuelbo::detail
