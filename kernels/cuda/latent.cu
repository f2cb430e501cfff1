#include "cuda/groups.cuh"
#include "cuda/stages.cuh"
#include "latent/stage.hpp"

namespace cuelbo::kernels::cuda {

Launch plan_latent(const LatentStage& stage) {
  const auto* grouped = std::get_if<GroupedRows>(&stage.chosen);
  if (grouped != nullptr && grouped->crew > 1) return plan_crews(*grouped);
  return std::visit([](const auto& s) { return plan<double>(s); }, stage.chosen);
}

}  // namespace cuelbo::kernels::cuda
