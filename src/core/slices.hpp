// What a target offers if one of its unknowns can give it several modes, where the rest cannot.
#pragma once

#include "core/target.hpp"

namespace cuelbo::detail {

class Slices {
 public:
  [[nodiscard]] virtual Index sliced_unknown() const = 0;
  /// Of that unknown, from end to end of where it could be.
  [[nodiscard]] virtual std::vector<double> slice_places() const = 0;

 protected:
  ~Slices() = default;
};

}  // namespace cuelbo::detail
