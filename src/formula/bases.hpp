// The functions that learn from the fitted rows: scale(), and the bases poly(), ns(), bs() and s().
// Those that R has give R's columns.
#pragma once

#include "base/linear_algebra.hpp"
#include "formula/expression.hpp"

namespace cuelbo::detail {

/// Whether it has several columns.
bool is_basis(const Expression& call);
inline bool learns(const Expression& call) { return is_basis(call) || call.is_call_of("scale"); }

/// What is wrong with the constants that a call is given, if anything.
std::string fault_in_arguments(const Expression& call);

/// Its Expression::learned, from its first argument's values. Refuses too few distinct ones.
std::vector<double> learn_basis(const Expression& call, std::span<const double> x);

/// These two need what it has learned.
std::size_t basis_width(const Expression& call);
RowMatrix evaluate_basis(const Expression& call, std::span<const double> x);

}  // namespace cuelbo::detail
