#pragma once

#include "models/regression/spec.hpp"

namespace cuelbo::detail {

/// Refuses a large regression that has too many unknowns to fit, without building its design.
void require_fittable(const Formula& formula, const TableData& table, const Rows& rows);

}  // namespace cuelbo::detail
