// The register of the networks' stages.
#pragma once

#include <variant>

#include "neural/autoencoder.hpp"
#include "neural/bayesian.hpp"

namespace cuelbo::kernels {

struct NeuralStage {
  std::variant<Dense, Transpose, ScaleDraws, SumRuns, AdamStep, EncodeInputs, NoiseScales,
               DrawLatents, WeighOutputs, LatentGradient, SummariseRows, Square, SampleUnits,
               SampleUnitsBackward, OutputLikelihood, AddPrior>
      chosen;
};

}  // namespace cuelbo::kernels
