#pragma once

#include "core/session.hpp"
#include "formula/rows.hpp"
#include "infer/common/predictions.hpp"

namespace cuelbo::detail {

/// For a fit that can predict, and has a likelihood. The fit must outlive the result.
RowDraws draw_rows(Session& session, const Fit& fit, const TableData& table, const Rows& rows,
                   std::uint64_t seed);

}  // namespace cuelbo::detail
