// What a target offers if its density loses its digits near the ends of its unknowns' ranges.
#pragma once

#include <array>
#include <span>

namespace cuelbo::detail {

class SafeRanges {
 public:
  /// The least and the greatest safe value of each that it reports. There may be none.
  [[nodiscard]] virtual std::span<const std::array<double, 2>> safe_ranges() const = 0;

 protected:
  ~SafeRanges() = default;
};

}  // namespace cuelbo::detail
