#pragma once

#include <string>
#include <vector>

#include "formula/rows.hpp"

namespace cuelbo::detail {

/// Appends a warning if a text predictor looks like an identifier or like numbers, or seems to hold
/// a typing slip.
void warn_about_levels(const std::string& label, const Factor& factor, const Rows& rows,
                       std::vector<std::string>& warnings);

}  // namespace cuelbo::detail
