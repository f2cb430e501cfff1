#pragma once

#include <optional>
#include <string_view>

#include "data/table_data.hpp"

namespace cuelbo::detail {

/// What most of a column's text stands for. Column::meaning keeps the answer.
TextMeaning find_meaning(const Column& column);

/// The meaning of true or false in any letter case, or of T or F.
std::optional<bool> boolean_of(std::string_view level);

}  // namespace cuelbo::detail
