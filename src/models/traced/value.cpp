// Data, and the operations that change a value's shape.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "data/factor_builder.hpp"
#include "data/table_data.hpp"
#include "models/traced/node.hpp"

namespace cuelbo::traced {

using namespace detail;
using Kind = Node::Kind;

Value::Value(double number) : Value(make_node({.numbers = {number}})) {
  if (std::isnan(number)) throw InputError("a number in a traced model is NaN");
}

Value::Value(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

std::size_t Value::size() const { return to_size(node_->size); }

Value Value::operator[](std::size_t index) const {
  if (index >= size()) {
    throw InputError(fmt::format("index {} is out of range for {}, whose indices are 0 to {}",
                                 static_cast<std::ptrdiff_t>(index), describe(*this), size() - 1));
  }
  return size() == 1 ? *this : gather(*this, {static_cast<std::int32_t>(index)});
}

Value Value::operator[](const Value& indices) const {
  const Node& given = *indices.node();
  if (!given.is_data()) {
    throw InputError(fmt::format("the indices into {} must be data, but are {}", describe(*this),
                                 describe(indices)));
  }
  std::vector<std::int32_t> whole;
  for (const double index : given.numbers) {
    if (!(index >= 0 && index < static_cast<double>(size()) && index == std::floor(index))) {
      throw InputError(
          fmt::format("{} is {}, which is out of range for {}, whose indices are 0 to {}",
                      describe(indices, size_of(whole)), index, describe(*this), size() - 1));
    }
    whole.push_back(static_cast<std::int32_t>(index));
  }
  return gather(*this, std::move(whole));
}

Value data(std::string name, std::span<const double> values) {
  if (values.empty()) throw InputError(in_quotes(name) + " has no values");
  const auto bad = std::ranges::find_if(values, [](double x) { return !std::isfinite(x); });
  if (bad != values.end()) {
    throw InputError(fmt::format("{}, row {}: {} is not a finite number", in_quotes(name),
                                 bad - values.begin() + 1, *bad));
  }
  return make_node({.size = size_of(values),
                    .numbers = {values.begin(), values.end()},
                    .name = std::move(name),
                    .named = true});
}

Value column(const Table& table, std::string_view name) {
  const TableData& all = table.data();
  const Column& found = all.column(name);
  const bool is_levels = found.text && found.meaning().kind == detail::TextMeaning::Kind::none;
  if (is_levels) all.require_sound(found);
  for (std::size_t row = 0; row < all.rows; ++row) {
    if (!found.is_missing(row)) continue;
    throw InputError(
        fmt::format("column {}, {}: the value is missing", in_quotes(name), all.locate(row)));
  }
  if (!is_levels) return data(found.name, all.numbers(name));
  std::vector<double> codes(found.text->codes.begin(), found.text->codes.end());
  if (sole_truth(*found.text).value_or(false)) std::ranges::fill(codes, 1);
  return data(found.name, codes);
}

std::vector<std::string> levels(const Table& table, std::string_view name) {
  const Column& found = table.data().column(name);
  const detail::TextMeaning::Kind kind = found.meaning().kind;
  if (!found.text ||
      (kind != detail::TextMeaning::Kind::none && kind != detail::TextMeaning::Kind::booleans))
    throw InputError(fmt::format("column {} holds numbers, so it has no levels", in_quotes(name)));
  const std::vector<std::string>& own = found.text->levels;
  const std::optional<bool> truth = sole_truth(*found.text);
  if (!truth) return own;
  if (*truth) return {"no", own[0]};
  return {own[0], "yes"};
}

Value sum(const Value& x) { return reduce(Kind::sum, x); }

Value log_sum_exp(const Value& x) {
  if (x.size() == 1) return x;
  const Value peak = reduce(Kind::max, x);
  const Value shift = where(abs(peak) < kernels::kInfinity, peak, 0);
  return shift + log(sum(exp(x - shift)));
}

Value dot(const Value& a, const Value& b) {
  if (a.size() == b.size()) return sum(a * b);
  throw InputError(
      fmt::format("the shapes in a dot product do not match: {} has {} elements, but {} has {}",
                  describe(a), a.size(), describe(b), b.size()));
}

Value product(const std::vector<Value>& columns, const Value& coefficients) {
  if (columns.size() != coefficients.size()) {
    throw InputError(fmt::format(
        "the shapes in a matrix product do not match: there are {} columns, but {} has {} elements",
        columns.size(), describe(coefficients), coefficients.size()));
  }
  Node node{Kind::product, common_size(columns, "a matrix's columns"), {coefficients.node()}};
  if (node.size * size_of(columns) > kMostElements) {
    throw InputError(fmt::format("a matrix has at most {} entries", kMostElements));
  }
  for (const Value& own : columns) {
    if (!own.node()->is_data())
      throw InputError("a matrix's columns must be data, but one is " + describe(own));
  }
  node.numbers.reserve(to_size(node.size) * columns.size());
  for (Index i = 0; i < node.size; ++i) {
    for (const Value& own : columns) {
      node.numbers.push_back(own.node()->at(i));
      if (!std::isfinite(node.numbers.back()))
        throw InputError(describe(own, i) + " is not a finite number");
    }
  }
  if (!coefficients.node()->is_data()) return make_node(std::move(node));
  Value total = 0;
  for (std::size_t j = 0; j < columns.size(); ++j) total = total + columns[j] * coefficients[j];
  return total;
}

Value join(const std::vector<Value>& parts) {
  if (parts.empty()) throw InputError("join needs at least one part");
  if (parts.size() == 1) return parts[0];
  const bool fixed =
      std::ranges::all_of(parts, [](const Value& part) { return part.node()->is_data(); });
  Node node{fixed ? Kind::data : Kind::join, 0};
  for (const Value& part : parts) {
    node.size += size_of(part);
    node.arguments.push_back(part.node());
    const std::vector<double>& numbers = part.node()->numbers;
    if (fixed && node.size <= kMostElements)
      node.numbers.insert(node.numbers.end(), numbers.begin(), numbers.end());
  }
  return make_node(std::move(node));
}

}  // namespace cuelbo::traced
