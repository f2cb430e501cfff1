#pragma once

#include "models/traced/unknown.hpp"

namespace cuelbo::detail {

/// A matrix's operations grow as the cube of this.
inline constexpr std::size_t kMostMatrixRows = 32;

/// Each element of `free` is the inverse tanh of a partial correlation (Lewandowski, Kurowicka and
/// Joe 2009). They fill the lower triangle, row after row, and so do the correlations.
Unknown make_correlation_root(const Value& free);
Value correlations_of(const Value& root);

}  // namespace cuelbo::detail
