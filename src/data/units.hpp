#pragma once

#include <optional>
#include <string_view>

#include "data/cell.hpp"

namespace cuelbo::detail {

/// A number with a word after it, as in 72 kg, or a currency before it.
struct Quantity {
  Cell number;
  std::string_view unit;
  /// Whether it can hardly be a label, as 3B or 2nd is: the unit is a common one, or stands apart,
  /// or the number has a fraction.
  bool plain = false;
};

std::optional<Quantity> read_quantity(std::string_view text);

}  // namespace cuelbo::detail
