// The register of the networks' stages.
#pragma once

#include <variant>

#include "neural/autoencoder.hpp"
#include "neural/bayesian.hpp"

namespace cuelbo::kernels {

struct NeuralStage {
  std::variant<Dense, Transpose, ScaleDraws, SumRuns, AdamStep, Observe, NoiseScales, DrawLatents,
               WeighOutputs, LatentGradient, SummariseRows, Square, Perturb, Unperturb, Respond,
               AddPrior>
      chosen;
};

}  // namespace cuelbo::kernels
