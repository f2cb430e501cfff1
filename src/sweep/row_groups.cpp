#include "sweep/row_groups.hpp"

#include "formula/variables.hpp"

namespace cuelbo::detail {

RowGroups group_rows(const TableData& table, const std::string& column,
                     std::optional<bool> drop_missing) {
  const Rows rows(table, {column}, drop_missing);
  Factor factor = evaluate_factor({.kind = Expression::Kind::column, .name = column}, table, rows);
  RowGroups groups{.names = std::move(factor.levels), .rows = {}, .dropped = rows.dropped()};
  groups.rows.resize(groups.names.size());
  for (std::size_t i = 0; i < rows.size(); ++i)
    groups.rows[factor.codes[i]].push_back(rows.kept()[i]);
  return groups;
}

}  // namespace cuelbo::detail
