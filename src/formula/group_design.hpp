#pragma once

#include "formula/design.hpp"

namespace cuelbo::detail {

/// As GroupDesign::combinations.
std::vector<std::vector<std::uint32_t>> combinations_in_rows(std::span<const Predictor> factors,
                                                             const TableData& table,
                                                             const Rows& rows);

}  // namespace cuelbo::detail
