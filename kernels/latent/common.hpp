// What the latent-variable models' stages share.
#pragma once

#include "math/special.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// A stage in which each draw has so much to do that a few of them should occupy several cores.
struct LongStage : DrawStage {
  static constexpr Index kGrain = 8;
};

/// A draw's own working memory of `length` numbers, interleaved with those of its pack or warp.
/// The memory must have room for a multiple of kDrawPadding draws.
template <class V>
class DrawScratch {
 public:
  CUELBO_INLINE DrawScratch(double* memory, Index length, Index draw)
      : first_(memory + draw / kStep * kStep * length + draw % kStep) {}

  [[nodiscard]] CUELBO_INLINE V get(Index i) const { return load<V>(first_ + i * kStep); }
  CUELBO_INLINE void set(Index i, V value) const { store(first_ + i * kStep, value); }
  CUELBO_INLINE void add(Index i, V value) const { set(i, get(i) + value); }
  /// The part from number `i` on.
  [[nodiscard]] CUELBO_INLINE DrawScratch from(Index i) const { return {first_ + i * kStep, 0, 0}; }

 private:
  static constexpr Index kStep = kIsPack<V> ? kLanes<V> : kDrawPadding;
  double* first_;
};

/// A sum of logarithms, with one taken for every eight factors. Each lies within 1e-38 and 1e38.
template <class V>
class LogProduct {
 public:
  CUELBO_INLINE void multiply(V factor) {
    product_ *= factor;
    if (++count_ % 8 != 0) return;
    sum_ += log(product_);
    product_ = splat<V>(1);
  }
  [[nodiscard]] CUELBO_INLINE V value() const { return sum_ + log(product_); }

 private:
  V sum_{};
  V product_ = splat<V>(1);
  unsigned count_ = 0;
};

/// Nodes and weights for an expectation under the standard normal, nearest the centre first.
struct Quadrature {
  Index count = 0;
  const double* nodes = nullptr;
  const double* weights = nullptr;
};

}  // namespace cuelbo::kernels
