#include "models/common/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "data/factor_builder.hpp"
#include "data/label_columns.hpp"
#include "data/table_parts.hpp"
#include "formula/tokens.hpp"

namespace cuelbo::detail {
namespace {

bool is_monotone(const std::vector<double>& x, const Rows& rows) {
  const auto always = [&](auto before) {
    const auto breaks = [&](std::size_t a, std::size_t b) { return !before(x[a], x[b]); };
    return std::ranges::adjacent_find(rows.kept(), breaks) == rows.kept().end();
  };
  return always(std::less()) || always(std::greater());
}

}  // namespace

void Source::fail(std::string_view option, std::string_view problem) const {
  const auto found = formula.call.settings.find(option);
  fail_at(formula.call.text, found == formula.call.settings.end() ? 0 : found->second.offset,
          problem);
}

std::optional<std::vector<double>> Source::numbers(std::string_view option,
                                                   std::initializer_list<Index> lengths, double low,
                                                   double high) const {
  if (!has(option)) return {};
  const std::vector<double>& values = formula.call.settings.find(option)->second.numbers;
  if (std::ranges::find(lengths, size_of(values)) == lengths.end()) {
    const std::set distinct(lengths);
    fail(option, *distinct.rbegin() == 1 ? fmt::format("{} must be a number", option)
                                         : fmt::format("{} must be {} numbers, as in c(1, 2)",
                                                       option, fmt::join(distinct, " or ")));
  }
  for (const double value : values) {
    if (value < low || value > high)
      fail(option, fmt::format("{} must be from {} to {}, not {}", option, low, high, value));
  }
  return values;
}

std::optional<double> Source::number(std::string_view option, double low, double high) const {
  const auto values = numbers(option, {1}, low, high);
  return values ? std::optional(values->front()) : std::nullopt;
}

std::optional<Index> Source::count(std::string_view option, Index low, Index high) const {
  const auto value = number(option, static_cast<double>(low), static_cast<double>(high));
  if (!value) return {};
  if (*value != std::floor(*value)) fail(option, fmt::format("{} must be a whole number", option));
  return static_cast<Index>(*value);
}

std::optional<std::string> Source::word(std::string_view option) const {
  if (!has(option)) return {};
  const std::string& given = formula.call.settings.find(option)->second.word;
  if (given.empty()) fail(option, fmt::format("{} must be a name", option));
  return given;
}

std::optional<std::size_t> Source::choice(std::string_view option,
                                          std::span<const std::string_view> choices) const {
  const std::optional<std::string> given = word(option);
  if (!given) return {};
  const auto found = std::ranges::find(choices, lower_ascii(*given));
  if (found == choices.end())
    fail(option,
         fmt::format("unknown {} {}{}", option, in_quotes(*given), suggest(*given, choices)));
  return found - choices.begin();
}

bool Source::has_all_or_none(std::initializer_list<std::string_view> options) const {
  const auto given = [this](std::string_view option) { return has(option); };
  if (std::ranges::none_of(options, given)) return false;
  if (std::ranges::all_of(options, given)) return true;
  fail(*std::ranges::find_if(options, given),
       fmt::format("give all of {}, or none", fmt::join(options, ", ")));
}

const std::vector<Expression>& Source::plain_variables(bool takes_offsets) const {
  const Terms& terms = formula.terms;
  if (!terms.groups.empty() || (!takes_offsets && !terms.offsets.empty()) ||
      std::ranges::any_of(terms.terms, [](const Term& term) { return term.size() > 1; })) {
    fail_at(formula.call.text, formula.call.predictors.offset,
            "this model takes columns joined by '+'; put arithmetic inside I()");
  }
  return terms.variables;
}

std::vector<double> Source::response() const {
  return evaluate_numbers(formula.call.response, table, rows);
}

ModelInfo Source::describe(bool discrete, std::span<const double> values) const {
  return {formula.call.text,
          {formula.call.response_text, rows.size(), rows.dropped(), discrete,
           fingerprint(values, rows)},
          {},
          {}};
}

Table Source::labels() const {
  std::vector<std::string> inputs;
  for (const Expression& variable : formula.terms.variables) collect_columns(variable, inputs);
  std::set<const Column*> used = table.distinct_columns(inputs);
  // Rows to predict need not have the response.
  for (const std::string& name : columns_in_use(formula.call, formula.terms))
    used.insert(table.find(name));
  const Table own = pick_rows(table, rows.kept(), [&](std::string_view name) {
    const Column& column = table.column(name);
    // A model's own tables have its dates only as days.
    if (used.contains(&column))
      return !formula.call.grammar->reads_documents && column.meaning().is_time();
    return column.text || column.spelling || is_monotone(column.numbers, rows) ||
           labels_rows(column);
  });
  std::vector<double> numbers(rows.kept().begin(), rows.kept().end());
  for (double& number : numbers) ++number;
  return joined(Table().add_numbers("row", std::move(numbers)), own, /*first_keeps_names=*/true);
}

Table with_labels(const Table& labels, const Table& results) {
  return joined(labels, results, /*first_keeps_names=*/false);
}

}  // namespace cuelbo::detail
