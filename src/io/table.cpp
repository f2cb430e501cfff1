#include "cuelbo/table.hpp"

#include <utility>

#include "cuelbo/error.hpp"
#include "io/column_reader.hpp"
#include "io/factor_builder.hpp"
#include "io/table_data.hpp"
#include "io/text.hpp"

namespace cuelbo {
namespace {

/// Data that other tables share are copied first; the columns themselves stay shared.
void append(std::shared_ptr<detail::TableData>& data, detail::Column column) {
  if (data.use_count() > 1) data = std::make_shared<detail::TableData>(*data);
  data->append(std::move(column));
}

}  // namespace

Table::Table() : data_(std::make_shared<detail::TableData>()) {}

Table::Table(std::shared_ptr<detail::TableData> data) : data_(std::move(data)) {
  if (!data_) throw InputError("a table cannot be made from a null pointer");
}

Table& Table::add_numbers(std::string name, std::vector<double> values) {
  append(data_, {.name = std::move(name), .numbers = std::move(values)});
  return *this;
}

Table& Table::add_text(std::string name, const std::vector<std::string>& values,
                       const std::vector<std::string>& order) {
  detail::FactorBuilder builder;
  for (const std::string& value : values) builder.add(value);
  append(data_, {.name = std::move(name), .text = std::move(builder).finish(order)});
  return *this;
}

Table& Table::add_fields(std::string name, const std::vector<std::string>& values) {
  const auto read = [&](bool as_text) {
    detail::ColumnReader reader(values.size(), as_text);
    for (const std::string& value : values) reader.add(detail::trim(value));
    return reader;
  };
  detail::ColumnReader reader = read(/*as_text=*/false);
  if (reader.needs_reading_as_text()) reader = read(/*as_text=*/true);
  detail::DecimalEvidence evidence;
  reader.contribute(evidence);
  detail::Column column = reader.finish(std::move(name), evidence);
  if (!column.text && (reader.has_codes() || reader.has_trailing_zeros())) {
    detail::FactorBuilder spelled;
    for (const std::string& value : values) spelled.add(detail::trim(value));
    column.spelling = std::move(spelled).finish();
    if (!reader.has_codes() && !detail::find_respelled_number(column)) column.spelling.reset();
  }
  append(data_, std::move(column));
  return *this;
}

std::size_t Table::rows() const { return data_->rows; }

bool Table::is_text(std::string_view name) const { return data_->column(name).text.has_value(); }

const std::vector<double>& Table::numbers(std::string_view name) const {
  return data_->numbers(name);
}

std::vector<std::string> Table::text(std::string_view name) const {
  const std::optional<detail::Factor>& factor = data_->column(name).text;
  if (!factor) throw InputError("column " + detail::in_quotes(name) + " holds numbers, not text");
  std::vector<std::string> values(rows());
  for (std::size_t row = 0; row < values.size(); ++row) values[row] = factor->at(row);
  return values;
}

std::vector<std::string> Table::column_names() const {
  std::vector<std::string> names;
  names.reserve(data_->columns.size());
  for (const auto& column : data_->columns) names.push_back(column->name);
  return names;
}

}  // namespace cuelbo
