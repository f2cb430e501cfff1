#include "cuelbo/table.hpp"

#include <utility>

#include "cuelbo/error.hpp"
#include "io/factor_builder.hpp"
#include "io/table_data.hpp"
#include "io/text.hpp"

namespace cuelbo {
namespace {

/// Other tables may share `data`, so it is copied; the columns themselves stay shared.
std::shared_ptr<const detail::TableData> with_column(const detail::TableData& data,
                                                     detail::Column column) {
  auto extended = std::make_shared<detail::TableData>(data);
  extended->append(std::move(column));
  return extended;
}

}  // namespace

Table::Table() : data_(std::make_shared<const detail::TableData>()) {}

Table::Table(std::shared_ptr<const detail::TableData> data) : data_(std::move(data)) {
  if (!data_) throw InputError("a table cannot be made from a null pointer");
}

Table& Table::add_numbers(std::string name, std::vector<double> values) {
  data_ = with_column(*data_, {.name = std::move(name), .numbers = std::move(values)});
  return *this;
}

Table& Table::add_text(std::string name, const std::vector<std::string>& values) {
  detail::FactorBuilder builder;
  for (const std::string& value : values) builder.add(value);
  data_ = with_column(*data_, {.name = std::move(name), .text = std::move(builder).finish()});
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
