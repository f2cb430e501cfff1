#pragma once

#include "math/number.hpp"

namespace cuelbo::kernels {

/// As std::array, which device code cannot use.
template <class T, int Size>
struct Array {
  static constexpr int kSize = Size;

  T items[Size > 0 ? Size : 1];

  CUELBO_INLINE constexpr T& operator[](Index i) { return items[i]; }
  CUELBO_INLINE constexpr const T& operator[](Index i) const { return items[i]; }
};

template <class T, class... Rest>
CUELBO_INLINE Array<T, 1 + sizeof...(Rest)> array_of(T first, Rest... rest) {
  return {{first, rest...}};
}

}  // namespace cuelbo::kernels
