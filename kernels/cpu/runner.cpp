#include "cpu/runner.hpp"

#include "cpu/regression.hpp"
#include "cpu/stages.hpp"

namespace cuelbo::kernels::cpu {

template <int Bytes>
void Runner<Bytes>::run(const Stage& stage, bool single_precision, int threads) {
  namespace simd = ::CUELBO_SIMD_NAMESPACE;
  std::visit(
      [&](const auto& s) {
        single_precision ? simd::run<float>(s, threads) : simd::run<double>(s, threads);
      },
      stage);
}

template struct Runner<CUELBO_PACK_BYTES>;

}  // namespace cuelbo::kernels::cpu
