#pragma once

#include <optional>

#include "models/regression/target.hpp"

namespace cuelbo::detail {

/// With normal errors, the rows matter only through their cross products. This gives a regression
/// with one row more than it has columns, and the same density. It gives nothing if that would not
/// be quicker, or would lose digits.
std::optional<Regression> condense_rows(const Regression& regression, Backend& backend);

}  // namespace cuelbo::detail
