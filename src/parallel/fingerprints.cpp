#include "parallel/fingerprints.hpp"

#include <algorithm>

#include "data/factor_builder.hpp"
#include "formula/variables.hpp"

namespace cuelbo::detail {
namespace {

void add_factor(Hash& hash, const Factor& factor) {
  hash.add_all(factor.codes);
  for (const std::string& level : factor.levels) hash.add_text(level);
}

void add_reading(Hash& hash, const Expression& e, const TableData& table, bool as_levels = false) {
  for (const Expression& operand : e.operands) add_reading(hash, operand, table, e.makes_levels());
  if (e.kind != Expression::Kind::column) return;
  const Column& column = table.column(e.name);
  if (column.hashed_as) hash.add_text("not as hashed");
  if (column.spelling && column.flaw) {
    add_factor(hash, *column.spelling);
  } else if (as_levels && has_respelled_number(column)) {
    for (std::size_t row = 0; row < table.rows; ++row) hash.add(column.spelling_code(row));
  }
  if (!as_levels && column.meaning().is_time()) hash.add_all(column.meaning().numbers);
}

/// Whether a factor in a boolean's place could have a column for false too.
bool has_boolean_without_margin(const Terms& terms, const TableData& table) {
  for (const Term& term : terms.terms) {
    for (const std::uint32_t index : term) {
      const Expression& e = terms.variables[index];
      Term rest = term;
      std::erase(rest, index);
      const auto has_rest = [&] {
        return std::ranges::find(terms.terms, rest) != terms.terms.end();
      };
      if (is_boolean(e, table) && !(terms.intercept && (rest.empty() || has_rest()))) return true;
    }
  }
  return false;
}

}  // namespace

Hash hash_table(const TableData& table) {
  Hash hash;
  for (const auto& column : table.columns) {
    hash.add_text(column->name);
    const std::optional<Factor>& text = column->hashed_as ? column->hashed_as : column->text;
    if (text) {
      add_factor(hash.add_text(""), *text);
    } else {
      hash.add_all(column->numbers);
    }
  }
  return hash;
}

void add_readings(Hash& hash, const Formula& formula, const TableData& table,
                  const std::string& groups) {
  add_reading(hash, formula.call.response, table);
  for (const Expression& e : formula.terms.variables) add_reading(hash, e, table);
  if (!groups.empty())
    add_reading(hash, {.kind = Expression::Kind::column, .name = groups}, table,
                /*as_levels=*/true);
  if (has_boolean_without_margin(formula.terms, table)) hash.add_text("booleans as numbers");
}

}  // namespace cuelbo::detail
