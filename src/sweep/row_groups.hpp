#pragma once

#include <optional>

#include "cuelbo/table.hpp"

namespace cuelbo::detail {

struct RowGroups {
  std::vector<std::string> names;
  std::vector<std::vector<std::size_t>> rows;
  std::size_t dropped = 0;
};

/// One for each value of a column. `drop_missing` is as for Rows. The Python package uses it too.
CUELBO_API RowGroups group_rows(const TableData& table, const std::string& column,
                                std::optional<bool> drop_missing);

}  // namespace cuelbo::detail
