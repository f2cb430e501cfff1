// The register of the latent-variable models' stages. All of them work in double.
#pragma once

#include <variant>

#include "latent/gp.hpp"
#include "latent/groups.hpp"
#include "latent/mixture.hpp"
#include "latent/regimes.hpp"
#include "latent/topics.hpp"
#include "latent/volatility.hpp"

namespace cuelbo::kernels {

struct LatentStage {
  std::variant<GroupedRows, RegimeChain, VolatilityPath, QuadraticFeatures, NormaliseComponents,
               InferDocuments, CountWords, UpdateTopics, Covariances, ProcessVariances, ExpectTerms,
               JoinBlocks, SumBlocks, RegimeTransfers, VolatilityTransfers, MoveSites>
      chosen;
};

}  // namespace cuelbo::kernels
