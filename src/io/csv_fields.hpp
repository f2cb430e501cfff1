#pragma once

#include <string>

#include "cuelbo/table.hpp"
#include "io/atomic_file.hpp"

namespace cuelbo::detail {

/// Quoted, and safe to open in a spreadsheet.
std::string text_field(std::string text);
/// Empty unless the number exists and is finite.
std::string number_field(bool exists, double number);

void append_csv(const Table& table, bool with_header, const Append& append);

}  // namespace cuelbo::detail
