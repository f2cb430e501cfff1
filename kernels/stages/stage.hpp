// The register of stages. Both back ends can run everything listed here.
#pragma once

#include <variant>

#include "stages/location_scale.hpp"
#include "stages/noise.hpp"
#include "stages/normal_density.hpp"
#include "stages/products.hpp"
#include "stages/regression.hpp"
#include "stages/weights.hpp"

namespace cuelbo::kernels {

using Stage = std::variant<DrawNoise, NormalBase, StudentBase, ScaleRows, NormalDensity, CentreRows,
                           RegressionRows, AddSplits, FinishRegression, Multiply, OuterSum, RowSum,
                           WeighGroups, WeighGradient, AveragePairs, Tally>;

}  // namespace cuelbo::kernels
