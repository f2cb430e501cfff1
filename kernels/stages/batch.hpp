// A stage is a struct of arguments that a back end can run. There are four kinds:
//
// - A DrawStage is written once, for one draw: `at<V>(draw)`. A GPU gives each draw a thread; a CPU
//   takes a pack of draws at a time, running on into a batch's padding.
// - A CellStage is the same for one number of a batch: `at<V>(row, draw)`.
// - A TeamStage is written once, for one item that needs sums: `reduce<Real>(team, item)`. On a GPU
//   a team is a thread, warp or block, and on a CPU the lanes of one core. It offers sum, max and
//   each over `count` positions, always in the same order, and `leads()` for the one that writes.
//   `sums` adds up the several terms of an `Array` in one pass, and `sync()` lets each member
//   read what the others wrote.
// - Products have a tiled kernel in each back end.
#pragma once

#include "math/array.hpp"

namespace cuelbo::kernels {

/// Batches hold a multiple of this many draws, so that any CPU tile fits.
inline constexpr Index kDrawPadding = 32;

/// Numbers in the working precision, in the back end's memory.
struct Reals {
  void* data = nullptr;

  template <class Real>
  [[nodiscard]] CUELBO_INLINE Real* as() const {
    return static_cast<Real*>(data);
  }
  CUELBO_INLINE explicit operator bool() const { return data != nullptr; }
};

/// A matrix in the working precision with one column per draw. Draws are contiguous.
struct Batch {
  Reals values;
  Index stride = 0;

  template <class Real>
  [[nodiscard]] CUELBO_INLINE Real* row(Index index) const {
    return values.as<Real>() + index * stride;
  }
  template <class V>
  [[nodiscard]] CUELBO_INLINE V get(Index index, Index draw) const {
    return load<V>(row<ScalarOf<V>>(index) + draw);
  }
  template <class V>
  CUELBO_INLINE void set(Index index, Index draw, V value) const {
    store(row<ScalarOf<V>>(index) + draw, value);
  }
  /// The rows from `index` on, where a number has `real_bytes` bytes.
  [[nodiscard]] Batch from_row(Index index, std::size_t real_bytes) const {
    return {{values.as<char>() + index * stride * static_cast<Index>(real_bytes)}, stride};
  }
  CUELBO_INLINE explicit operator bool() const { return static_cast<bool>(values); }
};

/// Adds f(first) + ... + f(last - 1) to sums in double, by short runs in the working precision.
template <class V, class F>
CUELBO_INLINE void add_rows_to(double* sums, Index first, Index last, const F& f) {
  constexpr Index kRunRows = 16;
  for (; first < last; first += kRunRows) {
    V run{};
    for (Index row = first; row < at_most(first + kRunRows, last); ++row) run += f(row);
    add_to(sums, run);
  }
}

/// Sets, or adds to, the doubles of the draws that V covers.
template <class V>
CUELBO_INLINE void fill(double* to, double value) {
  for (int lane = 0; lane < kLanes<V>; ++lane) to[lane] = value;
}
template <class V>
CUELBO_INLINE void raise(double* to, double value) {
  for (int lane = 0; lane < kLanes<V>; ++lane) to[lane] += value;
}

struct DrawStage {
  Index draws = 0;
  Index rows = 0;  ///< How many rows of a batch each draw visits.
  /// Whether V is double even when the working precision is not. Such a stage is `at<V, Real>`.
  static constexpr bool kInDouble = false;
  /// The draws in each of a CPU's tasks.
  static constexpr Index kGrain = kDrawPadding;
};

struct CellStage {
  Index draws = 0;
  Index rows = 0;
};

struct TeamStage {
  Index items = 0;
  Index width = 0;  ///< About how many positions each item has.
};

/// The position, or pack of positions, that a team member is at. Teams work in double.
template <class V>
struct Cursor {
  Index index;

  static CUELBO_INLINE V constant(double value) { return splat<V>(value); }

  template <class T>
  CUELBO_INLINE V operator()(const T* array) const {
    return convert<double>(load<Like<T, V>>(array + index));
  }
  CUELBO_INLINE void set(double* array, V value) const { store(array + index, value); }
};

/// The part of `count` positions that falls to one of several slots of `share` positions each.
struct Share {
  Index first;
  Index count;
};

CUELBO_INLINE Share share_of(Index slot, Index share, Index count, Index origin = 0) {
  const auto first = at_least<Index>(slot * share - origin, 0);
  return {first, at_least<Index>(at_most((slot + 1) * share - origin, count) - first, 0)};
}

}  // namespace cuelbo::kernels
