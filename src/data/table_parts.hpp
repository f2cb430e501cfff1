// Taking tables apart, and putting them together.
#pragma once

#include <span>

#include "cuelbo/table.hpp"
#include "data/table_data.hpp"

namespace cuelbo::detail {

using ColumnFilter = std::function<bool(std::string_view name)>;

/// Side by side. Where the two share a name, one of them has "_input" added.
Table joined(const Table& first, const Table& second, bool first_keeps_names);
/// One under the other. They have the same columns, or the first has none.
Table stacked(const Table& first, const Table& second);
/// These rows of every column, or of the `wanted` ones. Numbers that have a spelling become that
/// text.
Table pick_rows(const TableData& table, std::span<const std::size_t> rows,
                const ColumnFilter& wanted = {});

/// Reads a file of any length in bounded memory. Columns that match none of the `used` names are
/// text, as the file spells it. `take` also gets a guess at the file's rows, or 0.
void read_parts(const std::filesystem::path& path, const ReadOptions& options,
                const std::vector<std::string>& used,
                const std::function<void(const TableData& part, std::size_t expected_rows)>& take);

}  // namespace cuelbo::detail
