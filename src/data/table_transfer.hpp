// What the Python package needs, beyond Table's public members, to take in a frame's index and to
// pickle a table without loss.
#pragma once

#include <optional>

#include "cuelbo/table.hpp"

namespace cuelbo::detail {

/// No formula sees the names, but dates among them order a series.
CUELBO_API Table with_row_names(const Table& table, const std::vector<std::string>& names);
/// Empty if there are none.
CUELBO_API std::vector<std::string> row_names_of(const Table& table);

/// A column's values in the form that Table::add_fields takes, if their spelling says more than
/// plain numbers or levels can, as that of 1.10 or 2020-01-31 does.
CUELBO_API std::optional<std::vector<std::string>> spelled_fields(const Table& table,
                                                                  std::string_view name);

}  // namespace cuelbo::detail
