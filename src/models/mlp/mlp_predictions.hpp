#pragma once

#include "models/mlp/bayesian_network.hpp"
#include "models/mlp/mlp_data.hpp"

namespace cuelbo::detail {

/// For each of the table's rows: the predictive mean with its error and its interval, and the
/// interval of a new response; or each class's probability.
Table predict_rows(Session& session, const BayesianNetwork& network, const Weights& weights,
                   const ResponseCoding& response, const RowMatrix& table,
                   const FitOptions& options);

}  // namespace cuelbo::detail
