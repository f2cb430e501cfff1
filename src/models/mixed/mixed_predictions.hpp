#pragma once

#include "cuelbo/fit.hpp"
#include "formula/design.hpp"
#include "infer/common/predictions.hpp"

namespace cuelbo::detail {

/// A level that was fitted has its own effects' draws, and a new one has draws of their prior.
RowDraws draw_mixed_rows(const Fit& fit, const TableData& table, const Rows& rows,
                         std::uint64_t seed);

}  // namespace cuelbo::detail
