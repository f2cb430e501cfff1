// A saved Gaussian process. It is conditioned on its rows, so it keeps them.
#pragma once

#include "core/predictive.hpp"
#include "infer/common/predictions.hpp"
#include "models/gp/process_q.hpp"

namespace cuelbo::detail {

/// `draws` are of equal weight, and `rung` is that of the fit's ProcessLadder.
Predictive keep_process(const ProcessSpec& spec, std::span<const Hyperparameters> draws,
                        Index rung);

RowDraws draw_process_rows(Session& session, const Fit& fit, const TableData& table,
                           const Rows& rows, std::uint64_t seed);

}  // namespace cuelbo::detail
