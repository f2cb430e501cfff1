#include "cpu/runner.hpp"
#include "cpu/stages.hpp"
#include "neural/stage.hpp"

namespace CUELBO_SIMD_NAMESPACE {

template <class Real, Finish How>
__attribute__((noinline)) void multiply_band(const Dense s, Share rows, Index draw) {
  const Index row_step = s.transposed ? 1 : s.matrix.stride;
  const StripProduct<Real> product{s.matrix.row<Real>(0) + rows.first * row_step,
                                   row_step,
                                   s.transposed ? s.matrix.stride : 1,
                                   s.in.row<Real>(0) + draw,
                                   s.in.stride,
                                   s.depth};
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
  for_each_task(threads, strips * bands, s.draws * s.rows * s.depth / 16, [&](Index task) {
    multiply(s, share_of(task % bands, band_rows, s.rows), task / bands * kStripDraws<Real>);
  });
}

}  // namespace CUELBO_SIMD_NAMESPACE

namespace cuelbo::kernels::cpu {

template <int Bytes>
void NeuralRunner<Bytes>::run(const NeuralStage& stage, bool single_precision, int threads) {
  namespace simd = ::CUELBO_SIMD_NAMESPACE;
  std::visit(
      [&](const auto& s) {
        single_precision ? simd::run<float>(s, threads) : simd::run<double>(s, threads);
      },
      stage.chosen);
}

template struct NeuralRunner<CUELBO_PACK_BYTES>;

}  // namespace cuelbo::kernels::cpu
