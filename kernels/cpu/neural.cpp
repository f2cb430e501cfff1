#include <bit>
#include <cstring>

#include "cpu/runner.hpp"
#include "cpu/stages.hpp"
#include "neural/stage.hpp"

namespace CUELBO_SIMD_NAMESPACE {  // NOLINT(modernize-concat-nested-namespaces)

template <class Real, Finish How>
__attribute__((noinline)) void multiply_band(const Dense s, Share rows, Index draw) {
  const Index row_step = s.transposed ? 1 : s.matrix.stride;
  StripProduct<Real> product{s.matrix.row<Real>(0) + rows.first * row_step,
                             row_step,
                             s.transposed ? s.matrix.stride : 1,
                             s.in.row<Real>(0) + draw,
                             s.in.stride,
                             s.depth};
  // A long batch's rows each lie on their own page, and a deep strip has more than the TLB holds.
  constexpr Index kMostPacked = 257;
  alignas(64) Real packed[kMostPacked][kStripDraws<Real>];
  if (s.depth > 64 && s.depth <= kMostPacked && s.in.stride >= 512 && rows.count > 12) {
    for (Index k = 0; k < s.depth; ++k)
      std::memcpy(packed[k], product.strip + k * s.in.stride, sizeof(packed[k]));
    product.strip = packed[0];
    product.strip_stride = kStripDraws<Real>;
  }
  product(rows.count, [&](Index row, Index within, auto value) __attribute__((always_inline)) {
    s.write<How>(rows.first + row, draw + within, value);
  });
}

template <class Real>
void run(const Dense& s, int threads) {
  const Index strips = ceil_div(s.draws, kStripDraws<Real>);
  // A gradient of weights has few strips, so its rows are shared out too.
  const Index bands = strips >= 4 ? 1 : ceil_div(s.rows, 6 * Index{kBlockRows});
  const Index band_rows = round_up(ceil_div(s.rows, bands), kBlockRows);
  const auto multiply = s.finish == Finish::plain      ? multiply_band<Real, Finish::plain>
                        : s.finish == Finish::activate ? multiply_band<Real, Finish::activate>
                                                       : multiply_band<Real, Finish::times_slope>;
  for_each_task(threads, strips * bands, s.draws * s.rows * s.depth / 8, [&](Index task) {
    multiply(s, share_of(task % bands, band_rows, s.rows), task / bands * kStripDraws<Real>);
  });
}

/// One half of a, interleaved with the same half of b.
template <int Half, class V, int... Lane>
CUELBO_INLINE V interleave(V a, V b, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (Lane / 2 + Lane % 2 * kLanes<V> + Half * kLanes<V> / 2)...);
}

/// By squares, each turned in registers. Lane by lane, this took a fifth of a training step.
template <class Real>
void run(const Transpose& s, int threads) {
  using V = Native<Real>;
  constexpr int kSide = kLanes<V>;
  constexpr int kTurns = std::countr_zero(unsigned{kSide});
  constexpr auto kEach = std::make_integer_sequence<int, kSide>();
  const Index squares = round_up(s.draws, kStripDraws<Real>) / kSide;
  for_each_task(threads, squares, s.draws * s.rows, [=](Index task) {
    const Index draw = task * kSide;
    for (Index row = 0; row < s.rows; row += kSide) {
      V square[kSide];
      CUELBO_UNROLL
      for (int i = 0; i < kSide; ++i)
        square[i] = draw + i < s.draws ? load<V>(s.from<Real>(draw + i) + row) : V{};
      CUELBO_UNROLL
      for (int turn = 0; turn < kTurns; ++turn) {
        V next[kSide];
        CUELBO_UNROLL
        for (int i = 0; i < kSide; i += 2) {
          next[i] = interleave<0>(square[i / 2], square[(i + kSide) / 2], kEach);
          next[i + 1] = interleave<1>(square[i / 2], square[(i + kSide) / 2], kEach);
        }
        CUELBO_UNROLL
        for (int i = 0; i < kSide; ++i) square[i] = next[i];
      }
      CUELBO_UNROLL
      for (int i = 0; i < kSide; ++i) {
        if (row + i < s.rows) s.out.set(row + i, draw, square[i]);
      }
    }
  });
}

template <class S>
bool is_worth_threads(const S& s) {
  if constexpr (std::is_same_v<S, Dense>) {
    return at_least(s.draws, s.depth) >= kThreadedDraws ||
           s.draws * s.rows * s.depth >= kThreadedTerms;
  } else if constexpr (std::derived_from<S, TeamStage>) {
    return s.width >= kThreadedDraws || s.items >= kThreadedDraws * 8;
  } else {
    return s.draws >= kThreadedDraws || s.draws * s.rows >= Index{1} << 17;
  }
}

}  // namespace CUELBO_SIMD_NAMESPACE

namespace cuelbo::kernels::cpu {

template <int Bytes>
void NeuralRunner<Bytes>::run(const NeuralStage& stage, bool single_precision, int threads) {
  namespace simd = ::CUELBO_SIMD_NAMESPACE;
  std::visit(
      [&](const auto& s) {
        const int used = simd::is_worth_threads(s) ? threads : 1;
        single_precision ? simd::run<float>(s, used) : simd::run<double>(s, used);
      },
      stage.chosen);
}

template struct NeuralRunner<CUELBO_PACK_BYTES>;

}  // namespace cuelbo::kernels::cpu
