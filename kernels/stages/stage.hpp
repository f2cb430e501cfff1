// The register of stages. Both back ends can run everything listed here.
#pragma once

#include <variant>

#include "stages/bases.hpp"
#include "stages/coded_rows.hpp"
#include "stages/exchange.hpp"
#include "stages/expansion.hpp"
#include "stages/finish.hpp"
#include "stages/flow.hpp"
#include "stages/importance.hpp"
#include "stages/indicators.hpp"
#include "stages/noise.hpp"
#include "stages/normal_density.hpp"
#include "stages/particles.hpp"
#include "stages/products.hpp"
#include "stages/regression.hpp"
#include "stages/row_sampling.hpp"
#include "stages/shapes.hpp"
#include "stages/summary.hpp"
#include "stages/weights.hpp"

namespace cuelbo::kernels {

using Stage =
    std::variant<DrawNoise, NormalBase, StudentBase, MixtureBase, MixtureGradient, FlowForward,
                 FlowBackward, DrawIndicators, IndicatorGradient, ScaleRows, NormalDensity, Reshape,
                 GatherRows, LocalRows, CentreRows, RegressionRows, AddSplits, FinishRegression,
                 Multiply, OuterSum, RowSum, WeighGroups, WeighGradient, AddPull, AverageRuns,
                 Tally, ExportDraws, ImportDensities, FindPeaks, GatherRuns, SumShortfalls,
                 ParetoShapes, AddTerms, FinishEstimate, Leapfrog, AcceptMoves, CopyAncestors,
                 CodedRows, TransposeRows, ExpandRows, ChooseDraws, GatherChosen, SumDraws>;

/// Those of the latent-variable models, in latent/stage.hpp.
struct LatentStage;
/// Those of the networks, in neural/stage.hpp.
struct NeuralStage;

}  // namespace cuelbo::kernels
