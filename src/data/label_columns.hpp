#pragma once

#include "data/table_data.hpp"

namespace cuelbo::detail {

/// Whether it is text that says only yes or no, or true or false.
bool is_flag(const Column& column);

/// Whether it names or times its rows, and does not measure them: other text, numbers that are
/// called an identifier or a time, and numbers that keep rising or falling.
bool labels_rows(const Column& column);

}  // namespace cuelbo::detail
