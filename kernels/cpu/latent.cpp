#include "cpu/runner.hpp"
#include "cpu/stages.hpp"
#include "latent/stage.hpp"

namespace cuelbo::kernels::cpu {

template <int Bytes>
void LatentRunner<Bytes>::run(const LatentStage& stage, int threads) {
  std::visit([threads](const auto& s) { ::CUELBO_SIMD_NAMESPACE::run<double>(s, threads); },
             stage.chosen);
}

template struct LatentRunner<CUELBO_PACK_BYTES>;

}  // namespace cuelbo::kernels::cpu
