#pragma once

#include <string>
#include <vector>

#include "formula/rows.hpp"
#include "formula/variables.hpp"

namespace cuelbo::detail {

/// Appends a warning if a text predictor looks like an identifier or like numbers, or seems to hold
/// a typing slip. Throws InputError if it is of many dates.
void warn_about_levels(const Variable& variable, const Rows& rows,
                       std::vector<std::string>& warnings);

}  // namespace cuelbo::detail
