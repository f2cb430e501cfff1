#pragma once

#include <cstdint>
#include <string_view>

namespace cuelbo::detail {

/// What one field of a file holds, judged without its neighbours.
struct Cell {
  enum class Kind : std::uint8_t {
    missing,
    number,
    unreadable_number,  ///< Such as 1,234.50, $5, 12% or 1e999.
    word,
  };

  Kind kind = Kind::missing;
  double value = 0;
  char decimal_mark = 0;  ///< '.', ',' or none.
  /// Whether the mark could separate thousands instead, as in 1,234.
  bool ambiguous = false;
};

Cell read_cell(std::string_view field);

}  // namespace cuelbo::detail
