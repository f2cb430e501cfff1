// What a traced model's generated kernel is written with. A block takes 32 draws at a time, one for
// each lane, and its warps share out each loop's positions. Every warp has its own copy of the
// adjoints, so no sum needs an atomic and each has a fixed order.
//
// When draws are few, the blocks along y split the terms' positions too. The backward loops are
// linear in the adjoints, so each block takes its own share through them, and a second kernel adds
// the blocks' results.
#pragma once

#include "cuda/tuning.hpp"
#include "traced/frame.hpp"
#include "traced/operations.hpp"

namespace cuelbo::kernels::cuda {

/// The runs of a loop's positions that fall to one warp. Their lengths do not depend on the splits,
/// so neither does a run's sum in the working precision.
template <int Warps>
struct Runs {
  Index count;
  Index length;
  Index first;
  Index step;

  __device__ Runs(Index positions, bool split)
      : count(positions),
        length(at_most(ceil_div(count, Warps), Index{kTracedRunRows})),
        first(((split ? blockIdx.y * Warps : 0) + threadIdx.x / kWarp) * length),
        step(Index{split ? gridDim.y : 1} * Warps * length) {}
  [[nodiscard]] __device__ bool remain() const { return first < count; }
  [[nodiscard]] __device__ Index end() const { return at_most(first + length, count); }
  __device__ void next() { first += step; }
};

/// One thread's view of its block. It has room for `Rows` value rows, or for 0, as many as its
/// frame says.
template <class Number, int Warps, Index Rows, bool Differentiates>
class Block {
 public:
  using Real = Number;
  static_assert(Rows != 1, "a split leaves its prior and likelihood in the values' place");

  double prior = 0;
  double likelihood = 0;

  __device__ explicit Block(const Frame& frame)
      : frame_(frame),
        values_(reinterpret_cast<Real*>(own_slab()) + lane()),
        adjoints_(own_slab() + rows(frame) * kWarp + lane()) {}

  /// Lanes past the last draw repeat it, and write nothing.
  __device__ void begin(Index first) {
    draw_ = first + lane();
    prior = likelihood = 0;
    for (Index row = warp(); row < frame_.inputs; row += Warps) {
      store(row, frame_.input<Real>(row, at_most(draw_, frame_.draws - 1)));
    }
    for (Index row = 0; Differentiates && row < rows(frame_); ++row) own_adjoint(row) = 0;
    __syncthreads();
  }

  __device__ void finish() {
    const bool split = frame_.splits > 1;
    const bool writes = !split && draw_ < frame_.draws;
    for (Index row = warp(); Differentiates && row < frame_.inputs; row += Warps) {
      const double sum = sum_adjoints(row);
      if (split) adjoints_[row * kWarp] = sum;
      if (writes) frame_.gradient_row<Real>(row)[draw_] = static_cast<Real>(sum);
    }
    const double priors = total(prior);
    const double likelihoods = total(likelihood);
    if (warp() != 0) return;
    if (writes) frame_.add_density(draw_, priors, likelihoods);
    if (!split) return;
    own_slab()[lane()] = priors;
    own_slab()[kWarp + lane()] = likelihoods;
  }

  /// The second kernel. Along x its blocks take the density and then each input's gradient, and
  /// along y the draws.
  static __device__ void add_splits(const Frame& frame) {
    const auto over_splits = [&](Index row) {
      double own = 0;
      for (Index split = warp(); split < frame.splits; split += Warps)
        own += slab(frame, blockIdx.y, split)[row * kWarp + lane()];
      return total(own);
    };
    const Index draw = Index{blockIdx.y} * kWarp + lane();
    const bool writes = warp() == 0 && draw < frame.draws;
    if (blockIdx.x == 0) {
      const double priors = over_splits(0);
      const double likelihoods = over_splits(1);
      if (writes) frame.add_density(draw, priors, likelihoods);
    } else {
      const Index row = blockIdx.x - 1;
      const double sum = over_splits(Rows + row);
      if (writes) frame.gradient_row<Real>(row)[draw] = static_cast<Real>(sum);
    }
  }

  [[nodiscard]] __device__ Real datum(Index at) const { return __ldg(frame_.data.as<Real>() + at); }
  [[nodiscard]] __device__ Index index(Index at) const { return __ldg(frame_.indices + at); }
  [[nodiscard]] __device__ Real weight() const {
    return static_cast<Real>(frame_.weight * frame_.row_weight);
  }
  [[nodiscard]] __device__ Real value(Index row) const { return values_[row * kWarp]; }
  [[nodiscard]] __device__ Real adjoint(Index row) const {
    return static_cast<Real>(sum_adjoints(row));
  }

  __device__ void store(Index row, Real x) const { values_[row * kWarp] = x; }
  __device__ void add_adjoint(Index row, Real x) const { own_adjoint(row) += x; }
  __device__ void store_sum(Index row, double own) const {
    const double sum = total(own);
    if (warp() == 0) store(row, static_cast<Real>(sum));
  }
  __device__ void store_max(Index row, Real own) const {
    const double peak = fold(own, [](double a, double b) { return at_least(a, b); });
    if (warp() == 0) store(row, static_cast<Real>(peak));
  }

 private:
  static __device__ Index rows(const Frame& frame) { return Rows > 0 ? Rows : frame.scratch_rows; }
  static __device__ unsigned lane() { return threadIdx.x % kWarp; }
  static __device__ unsigned warp() { return threadIdx.x / kWarp; }
  static __device__ double* slab(const Frame& frame, Index draw_block, Index split) {
    return static_cast<double*>(frame.scratch) +
           (draw_block * frame.splits + split) *
               traced_slab_doubles(rows(frame), Warps, Differentiates);
  }
  [[nodiscard]] __device__ double* own_slab() const { return slab(frame_, blockIdx.x, blockIdx.y); }

  [[nodiscard]] __device__ double sum_adjoints(Index row) const {
    double sum = 0;
    for (int copy = 0; copy < Warps; ++copy) sum += adjoints_[(copy * rows(frame_) + row) * kWarp];
    return sum;
  }
  [[nodiscard]] __device__ double& own_adjoint(Index row) const {
    return adjoints_[(warp() * rows(frame_) + row) * kWarp];
  }

  /// Over the warps, for this lane's draw.
  template <class Combine>
  static __device__ double fold(double own, Combine combine) {
    __shared__ double parts[Warps][kWarp];
    parts[warp()][lane()] = own;
    __syncthreads();
    double all = parts[0][lane()];
    for (int other = 1; other < Warps; ++other) all = combine(all, parts[other][lane()]);
    __syncthreads();
    return all;
  }
  static __device__ double total(double own) {
    return fold(own, [](double a, double b) { return a + b; });
  }

  const Frame& frame_;
  Real* values_;
  double* adjoints_;
  Index draw_ = 0;
};

/// A matrix in the data, and the values that it multiplies. A few of those, and a run's adjoints of
/// them, stay in registers.
template <class B, Index Depth>
class Product {
 public:
  using Real = typename B::Real;

  __device__ Product(const B& block, Index matrix, Index base)
      : block_(block), matrix_(matrix), base_(base) {
    CUELBO_UNROLL
    for (Index j = 0; j < kHeld; ++j) coefficients_[j] = block.value(base + j);
  }

  [[nodiscard]] __device__ Real at(Index i) const {
    Real sum = 0;
    CUELBO_UNROLL
    for (Index j = 0; j < kHeld; ++j) sum += entry(i, j) * coefficients_[j];
    for (Index j = kHeld; j < Depth; ++j) sum += entry(i, j) * block_.value(base_ + j);
    return sum;
  }

  __device__ void add_adjoint(Index i, Real x) {
    CUELBO_UNROLL
    for (Index j = 0; j < kHeld; ++j) slopes_[j] += entry(i, j) * x;
    for (Index j = kHeld; j < Depth; ++j) block_.add_adjoint(base_ + j, entry(i, j) * x);
  }

  __device__ void end_run() {
    CUELBO_UNROLL
    for (Index j = 0; j < kHeld; ++j) {
      block_.add_adjoint(base_ + j, slopes_[j]);
      slopes_[j] = 0;
    }
  }

 private:
  static constexpr Index kHeld = Depth < kTracedHeldDepth ? Depth : kTracedHeldDepth;

  [[nodiscard]] __device__ Real entry(Index i, Index j) const {
    return block_.datum(matrix_ + i * Depth + j);
  }

  const B& block_;
  Index matrix_;
  Index base_;
  Real coefficients_[kHeld];
  Real slopes_[kHeld] = {};
};

}  // namespace cuelbo::kernels::cuda
