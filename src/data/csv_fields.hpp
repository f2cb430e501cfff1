#pragma once

#include <string>

#include "base/atomic_file.hpp"
#include "cuelbo/table.hpp"

namespace cuelbo::detail {

/// Quoted, and safe to open in a spreadsheet.
std::string text_field(std::string text);
/// Empty unless the number exists and is finite.
std::string number_field(bool exists, double number);

void append_csv(const Table& table, bool with_header, const Append& append);

}  // namespace cuelbo::detail
