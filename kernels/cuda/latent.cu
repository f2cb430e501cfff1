#include "cuda/stages.cuh"
#include "latent/stage.hpp"

namespace cuelbo::kernels::cuda {

Launch plan_latent(const LatentStage& stage) {
  return std::visit([](const auto& s) { return plan<double>(s); }, stage.chosen);
}

}  // namespace cuelbo::kernels::cuda
