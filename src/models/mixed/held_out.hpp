#pragma once

#include "models/mixed/mixed_data.hpp"

namespace cuelbo::detail {

/// As Pointwise::visit, with a block for each band. One row of a small leaf moves its effects too
/// far for weights to undo, so those are integrated, given the leaf's other rows.
void visit_band(const MixedData& data, Index band, const Matrix& unknowns,
                const Pointwise::UseRow& use);

/// As in Pointwise.
double terms_per_held_out_row(const MixedData& data);

}  // namespace cuelbo::detail
