#pragma once

#include <string>

namespace cuelbo::detail {

/// Quoted, and safe to open in a spreadsheet.
std::string text_field(std::string text);
/// Empty unless the number exists and is finite.
std::string number_field(bool exists, double number);

}  // namespace cuelbo::detail
