// A regression with (1 | g), a row at a time: its terms on the host, and its predictions.
#pragma once

#include "core/predictive.hpp"
#include "models/groups/grouped_evaluator.hpp"
#include "models/regression/row_terms.hpp"

namespace cuelbo::detail {

/// As Pointwise::visit, for one group, with its effect integrated. `order` has the place of each of
/// the data's rows among the observed ones.
void visit_group(const Grouped& data, const ObservedRows& seen, std::span<const Index> order,
                 Index group, const Matrix& unknowns, const Pointwise::UseRow& use);
inline constexpr double kTermsPerGroupedRow = 90;

/// It drops the group too, if that has no other row.
Grouped drop_grouped_row(Grouped data, Index row, double constant);

/// What each group's rows say of its effect. The sample starts with the unknowns of `data`.
Predictive summarise_groups(const Grouped& data, const WeightedSample& sample);

RowDraws draw_grouped_rows(const Fit& fit, const TableData& table, const Rows& rows,
                           std::uint64_t seed);

}  // namespace cuelbo::detail
