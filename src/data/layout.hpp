#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "data/record_reader.hpp"
#include "data/text_file.hpp"

namespace cuelbo::detail {

/// How a table sits in its file.
struct Layout {
  char separator = ',';
  /// One for each field of a row, up to the last that has a name. Row names have "".
  std::vector<std::string> names;
  std::size_t header_line = 0;
  TextPosition body;  ///< Just after the header.
};

/// Finds the separator and the header from the start of the file. Throws InputError if the file is
/// empty or has no header.
Layout detect_layout(const TextFile& file);

/// Throws the InputError for a record whose quoted field is left open.
[[noreturn]] void fail_on_open_quote(const TextFile& file, TextPosition record);

}  // namespace cuelbo::detail
