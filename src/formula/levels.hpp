// Columns and numbers as the levels of a factor.
#pragma once

#include <vector>

#include "data/table_data.hpp"
#include "formula/rows.hpp"

namespace cuelbo::detail {

// Each gives only the levels that occur in the rows in use.

Factor restrict_to_rows(const Factor& whole, const Rows& rows);

/// In numeric order.
Factor factor_of_numbers(const std::vector<double>& values);

/// Takes a column's values as identifiers, which keep their spelling: 1.1 and 1.10 are two levels.
Factor factor_of_identifiers(const Column& column, const TableData& table, const Rows& rows);

/// False and then true, however many spellings each has.
Factor factor_of_booleans(const Column& column, const Rows& rows);

/// The place of each of `levels` among the `known`, or Factor::kMissing. New rows may spell a
/// number or a truth in another way, which counts if neither they nor the fitted rows spell it in
/// two.
std::vector<std::uint32_t> match_levels(const std::vector<std::string>& levels,
                                        const std::vector<std::string>& known);

}  // namespace cuelbo::detail
