// A saved mlp, and its predictions.
#pragma once

#include "core/predictive.hpp"
#include "infer/common/predictions.hpp"
#include "models/mlp/mlp_data.hpp"

namespace cuelbo::detail {

Predictive keep_perceptron(const BayesianNetwork& network, const ResponseCoding& response,
                           std::vector<double> weights);

/// For a network whose output is a likelihood,
RowDraws draw_perceptron_rows(Session& session, const Fit& fit, const TableData& table,
                              const Rows& rows, std::uint64_t seed);
/// and for one that chooses among classes.
Table classify_rows(Session& session, const Fit& fit, const TableData& table, const Rows& rows,
                    std::uint64_t seed);

}  // namespace cuelbo::detail
