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
  /// The digits after the mark if the last is a zero, as in 1.10, which the value cannot say.
  std::uint8_t decimals = 0;
  /// Whether it is written as a code is: 007, 1E3, or with more digits than a double has.
  bool code = false;
  /// Whether its exponent is Fortran's, as in 1.0D+03.
  bool fortran = false;
};

Cell read_cell(std::string_view field);

}  // namespace cuelbo::detail
