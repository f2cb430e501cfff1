#include <csv.h>
#include <fmt/format.h>

#include "base/atomic_file.hpp"
#include "base/text.hpp"
#include "cuelbo/table.hpp"
#include "data/cell.hpp"
#include "data/csv_fields.hpp"
#include "data/table_data.hpp"

namespace cuelbo {
namespace detail {

/// A spreadsheet would run text that starts like a formula, even in quotes. An apostrophe stops it.
std::string text_field(std::string text) {
  const std::string_view start = trim(text).substr(0, 1);
  if ((start.find_first_of("=+-@") == 0 && read_cell(text).kind != Cell::Kind::number) ||
      text.starts_with('\t') || text.starts_with('\r'))
    text.insert(0, 1, '\'');
  std::string field(2 * text.size() + 2, '\0');
  field.resize(csv_write(field.data(), field.size(), text.data(), text.size()));
  return field;
}

std::string number_field(bool exists, double number) {
  return exists && std::isfinite(number) ? fmt::format("{}", number) : "";
}

void append_csv(const Table& table, bool with_header, const Append& append) {
  const TableData& data = table.data();
  std::vector<std::string> fields = table.column_names();
  for (std::string& name : fields) name = text_field(name);
  if (with_header) append(fmt::format("{}\n", fmt::join(fields, ",")));
  for (std::size_t row = 0; row < data.rows; ++row) {
    for (std::size_t j = 0; j < fields.size(); ++j) {
      const Column& column = *data.columns[j];
      fields[j] = column.written()         ? text_field(column.field(row))
                  : column.is_missing(row) ? "NA"
                                           : column.field(row);
    }
    append(fmt::format("{}\n", fmt::join(fields, ",")));
  }
}

}  // namespace detail

void write_table(const Table& table, const std::filesystem::path& path) {
  detail::write_atomically(
      path, [&](const detail::Append& append) { detail::append_csv(table, true, append); });
}

}  // namespace cuelbo
