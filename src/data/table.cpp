#include "cuelbo/table.hpp"

#include <utility>

#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "data/column_reader.hpp"
#include "data/factor_builder.hpp"
#include "data/table_data.hpp"
#include "data/table_transfer.hpp"

namespace cuelbo {
namespace {

/// Data that other tables share are copied first; the columns themselves stay shared.
detail::TableData& unshared(std::shared_ptr<detail::TableData>& data) {
  if (data.use_count() > 1) data = std::make_shared<detail::TableData>(*data);
  return *data;
}

detail::Factor factor_of(const std::vector<std::string>& values,
                         const std::vector<std::string>& order = {}) {
  detail::FactorBuilder builder;
  for (const std::string& value : values) builder.add(value);
  return std::move(builder).finish(order);
}

std::vector<std::string> fields_of(const detail::Column& column) {
  std::vector<std::string> values(column.size());
  for (std::size_t row = 0; row < values.size(); ++row) values[row] = column.field(row);
  return values;
}

}  // namespace

Table::Table() : data_(std::make_shared<detail::TableData>()) {}

Table::Table(std::shared_ptr<detail::TableData> data) : data_(std::move(data)) {
  if (!data_) throw InputError("a table cannot be made from a null pointer");
}

Table& Table::add_numbers(std::string name, std::vector<double> values) {
  unshared(data_).append({.name = std::move(name), .numbers = std::move(values)});
  return *this;
}

Table& Table::add_text(std::string name, const std::vector<std::string>& values,
                       const std::vector<std::string>& order) {
  detail::Factor text = factor_of(values, order);
  unshared(data_).append(
      {.name = std::move(name), .text = std::move(text), .listed = !order.empty()});
  return *this;
}

Table& Table::add_fields(std::string name, const std::vector<std::string>& values) {
  using Mode = detail::ColumnReader::Mode;
  const auto read = [&](Mode mode) {
    detail::ColumnReader reader(mode, values.size());
    for (const std::string& value : values) reader.add(detail::trim(value));
    return reader;
  };
  detail::ColumnReader reader = read(Mode::detect);
  if (reader.needs_reading_as_text()) reader = read(Mode::text);
  detail::DecimalEvidence evidence;
  reader.contribute(evidence);
  detail::Column column = reader.finish(std::move(name), evidence);
  if (reader.needs_spelling(column)) column.spelling = read(Mode::text).finish("").text;
  if (reader.is_fortran()) column.hashed_as = read(Mode::verbatim).finish("").text;
  unshared(data_).append(std::move(column));
  return *this;
}

std::size_t Table::rows() const { return data_->rows; }

bool Table::is_text(std::string_view name) const {
  const detail::Column& column = data_->column(name);
  return column.text || column.meaning().is_time();
}

const std::vector<double>& Table::numbers(std::string_view name) const {
  return data_->numbers(name);
}

std::vector<std::string> Table::text(std::string_view name) const {
  if (!is_text(name))
    throw InputError("column " + detail::in_quotes(name) + " holds numbers, not text");
  return fields_of(data_->column(name));
}

std::vector<std::string> Table::column_names() const {
  std::vector<std::string> names;
  names.reserve(data_->columns.size());
  for (const auto& column : data_->columns) names.push_back(column->name);
  return names;
}

Table detail::with_row_names(const Table& table, const std::vector<std::string>& names) {
  auto data = std::make_shared<TableData>(table.data());
  Factor text = factor_of(names);
  data->name_rows({.name = {}, .text = std::move(text)});
  return Table(std::move(data));
}

std::vector<std::string> detail::row_names_of(const Table& table) {
  return table.data().row_names ? fields_of(*table.data().row_names) : std::vector<std::string>();
}

std::optional<std::vector<std::string>> detail::spelled_fields(const Table& table,
                                                               std::string_view name) {
  const Column& column = table.data().column(name);
  const bool plain = !column.flaw && !column.spelling && column.decimals.empty() &&
                     column.meaning().kind == TextMeaning::Kind::none;
  return plain ? std::nullopt : std::optional(fields_of(column));
}

}  // namespace cuelbo
