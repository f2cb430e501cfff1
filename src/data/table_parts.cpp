#include "data/table_parts.hpp"

#include <algorithm>

#include "data/factor_builder.hpp"
#include "data/label_columns.hpp"

namespace cuelbo::detail {
namespace {

/// As the month 1990.10 does.
bool needs_trailing_zeros(const Column& column) {
  return !column.decimals.empty() && (labels_rows(column) || has_respelled_number(column));
}

}  // namespace

Table joined(const Table& first, const Table& second, bool first_keeps_names) {
  auto both = std::make_shared<TableData>();
  for (const Table* part : {&first, &second}) {
    const TableData& other = (part == &first ? second : first).data();
    for (const auto& shared : part->data().columns) {
      Column column = *shared;
      const bool yields = (part == &first) != first_keeps_names;
      while (yields && (other.names.contains(column.name) || both->names.contains(column.name)))
        column.name += "_input";
      both->append(std::move(column));
    }
  }
  return Table(both);
}

Table stacked(const Table& first, const Table& second) {
  if (first.rows() == 0) return second;
  const auto both = [](auto upper, const auto& lower) {
    upper.insert(upper.end(), lower.begin(), lower.end());
    return upper;
  };
  Table all;
  for (const std::string& name : first.column_names()) {
    if (first.is_text(name)) {
      all.add_text(name, both(first.text(name), second.text(name)));
    } else {
      all.add_numbers(name, both(first.numbers(name), second.numbers(name)));
    }
  }
  return all;
}

Table pick_rows(const TableData& table, std::span<const std::size_t> rows,
                const ColumnFilter& wanted) {
  const auto pick = [rows](const auto& value_at) {
    std::vector<decltype(value_at(0))> values(rows.size());
    std::ranges::transform(rows, values.begin(), value_at);
    return values;
  };
  Table picked;
  for (const auto& column : table.columns) {
    if (wanted && !wanted(column->name)) continue;
    if (column->written() || needs_trailing_zeros(*column)) {
      picked.add_text(column->name, pick([&](std::size_t row) { return column->field(row); }));
    } else {
      picked.add_numbers(column->name, pick([&](std::size_t row) { return column->numbers[row]; }));
    }
  }
  return picked;
}

}  // namespace cuelbo::detail
