#pragma once

#include "models/mlp/bayesian_network.hpp"
#include "models/mlp/mlp_data.hpp"

namespace cuelbo::detail {

/// With a column for each draw.
using Outputs = Eigen::Ref<const Matrix>;

/// Passes on so many draws of each row's outputs, and of the extras' logarithms.
void visit_outputs(
    Session& session, const BayesianNetwork& network, const Weights& weights,
    const RowMatrix& table, Index draws, std::uint64_t seed,
    const std::function<void(Index row, const Outputs& outputs, const Outputs& log_extras)>& use);

/// For each of the table's rows: the predictive mean with its error and its interval, and the
/// interval of a new response; or each class's probability.
Table predict_rows(Session& session, const BayesianNetwork& network, const Weights& weights,
                   const ResponseCoding& response, const RowMatrix& table,
                   const FitOptions& options);

}  // namespace cuelbo::detail
