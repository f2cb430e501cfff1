#include "formula/design_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>

#include "base/interrupt.hpp"
#include "base/limits.hpp"
#include "base/memory_limit.hpp"
#include "base/text.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

/// How one variable enters one term.
struct Coding {
  const Variable* variable;
  const Factor* factor;           ///< Null for numbers.
  std::uint32_t first_level = 0;  ///< 1 if the reference level has no column.

  [[nodiscard]] std::size_t width() const {
    return factor != nullptr ? factor->levels.size() - first_level : 1;
  }
};

/// The columns of one term, in which the first variable's levels change fastest.
struct Block {
  std::vector<Coding> codings;
  std::size_t width = 1;
};

/// Remembers terms, to answer whether any of them contains a given set of variables.
class EarlierTerms {
 public:
  explicit EarlierTerms(std::size_t variables) : containing_(variables) {}

  void add(const Term& term) {
    for (const std::uint32_t variable : term) containing_[variable].push_back(&term);
  }

  [[nodiscard]] bool any_contains(const Term& part) const {
    if (part.empty()) return true;
    const std::uint32_t rarest =
        std::ranges::min(part, {}, [&](std::uint32_t v) { return containing_[v].size(); });
    // The latest terms are the only ones of a high enough degree, so the search starts there.
    const std::vector<const Term*>& candidates = containing_[rarest];
    return std::ranges::any_of(candidates | std::views::reverse, [&](const Term* term) {
      return std::ranges::includes(*term, part);
    });
  }

 private:
  std::vector<std::vector<const Term*>> containing_;
};

void require_two_levels(const Variable& variable) {
  if (!variable.factor || variable.factor->levels.size() > 1) return;
  throw InputError(fmt::format(
      "the predictor {} is constant: it is {} in every row used; remove it from the formula",
      in_quotes(variable.label), in_quotes(variable.factor->levels[0])));
}

/// A factor drops its reference level when the rest of its term is already in the model. With no
/// intercept, the first factor keeps every level to take the intercept's place.
std::vector<Block> plan_blocks(const Terms& terms, const std::vector<Variable>& variables) {
  std::vector<Block> blocks;
  EarlierTerms earlier(variables.size());
  bool has_baseline = terms.intercept;
  std::size_t columns = 0;
  for (const Term& term : terms.terms) {
    Block& block = blocks.emplace_back();
    for (const std::uint32_t index : term) {
      const Variable& variable = variables[index];
      Coding coding{.variable = &variable, .factor = variable.factor ? &*variable.factor : nullptr};
      if (variable.is_boolean()) {
        coding.first_level = 1;
      } else if (coding.factor != nullptr) {
        Term rest = term;
        std::erase(rest, index);
        if (std::exchange(has_baseline, true) && earlier.any_contains(rest)) coding.first_level = 1;
      }
      block.width *= coding.width();
      block.codings.push_back(coding);
      if (columns + block.width > kMaxDesignColumns) {
        throw InputError(fmt::format("the design passes the limit of {} columns at {}",
                                     kMaxDesignColumns, in_quotes(variable.label)));
      }
    }
    columns += block.width;
    earlier.add(term);
  }
  return blocks;
}

std::string column_name(const Block& block, std::size_t column) {
  std::string name;
  for (const Coding& coding : block.codings) {
    if (!name.empty()) name += ':';
    name += coding.variable->label;
    if (coding.factor != nullptr)
      name += coding.factor->levels[column % coding.width() + coding.first_level];
    column /= coding.width();
  }
  return name;
}

/// The only column of a block's row that may be other than zero.
std::optional<std::size_t> live_column(const Block& block, std::size_t row) {
  std::size_t column = 0;
  std::size_t stride = 1;
  for (const Coding& coding : block.codings) {
    if (coding.factor == nullptr) continue;
    const std::uint32_t code = coding.factor->codes[row];
    if (code < coding.first_level) return std::nullopt;
    column += stride * (code - coding.first_level);
    stride *= coding.width();
  }
  return column;
}

/// That column and its value.
std::pair<std::size_t, double> block_entry(const Block& block, std::size_t row) {
  const std::optional<std::size_t> column = live_column(block, row);
  if (!column) return {0, 0.0};
  double value = 1;
  for (const Coding& coding : block.codings) {
    if (coding.factor == nullptr) value *= coding.variable->values()[row];
  }
  return {*column, value};
}

std::size_t count_live_columns(const Block& block, std::size_t rows) {
  std::vector<bool> seen(block.width);
  std::size_t count = 0;
  for (std::size_t row = 0; row < rows && count < block.width; ++row) {
    const std::optional<std::size_t> column = live_column(block, row);
    if (!column || seen[*column]) continue;
    seen[*column] = true;
    ++count;
  }
  return count;
}

}  // namespace

Design start_design(bool intercept, std::size_t predictors, std::size_t rows) {
  const std::size_t columns = predictors + (intercept ? 1 : 0);
  if (columns == 0)
    throw InputError("a model needs at least one coefficient: add a predictor or the intercept");
  if (columns > kMaxDesignColumns) {
    throw InputError(
        fmt::format("the design has {} columns, and the limit is {}", columns, kMaxDesignColumns));
  }
  if (rows > kMaxDesignCells / columns) {
    throw InputError(fmt::format("the design has {} rows of {} columns, and the limit is {} cells",
                                 rows, columns, kMaxDesignCells));
  }
  require_memory(rows * columns, fmt::format("a design of {} rows and {} columns", rows, columns));
  Design design{.intercept = intercept, .values = std::vector<double>(rows * columns)};
  if (intercept) {
    design.columns.push_back({.name = "(Intercept)"});
    for (std::size_t row = 0; row < rows; ++row) design.values[row * columns] = 1;
  }
  return design;
}

DesignSize measure_design(const Terms& terms, const std::vector<Variable>& variables,
                          std::size_t rows) {
  const std::size_t intercept = terms.intercept ? 1 : 0;
  DesignSize size{.columns = intercept, .live_columns = intercept};
  for (const Block& block : plan_blocks(terms, variables)) {
    size.columns += block.width;
    size.live_columns += count_live_columns(block, rows);
  }
  return size;
}

Design build_design(const Terms& terms, const std::vector<Variable>& variables, const Rows& rows) {
  std::ranges::for_each(variables, require_two_levels);
  const std::vector<Block> blocks = plan_blocks(terms, variables);
  std::size_t predictors = 0;
  for (const Block& block : blocks) predictors += block.width;

  Design design = start_design(terms.intercept, predictors, rows.size());
  for (const Block& block : blocks) {
    for (std::size_t column = 0; column < block.width; ++column) {
      design.columns.push_back({.name = column_name(block, column),
                                .interaction = block.codings.size() > 1,
                                .term = static_cast<int>(&block - blocks.data())});
    }
  }
  const std::size_t width = design.columns.size();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    std::size_t first = width - predictors;
    allow_interrupt(row);
    for (const Block& block : blocks) {
      const auto [column, value] = block_entry(block, row);
      if (!std::isfinite(value)) {
        rows.fail(design.columns[first + column].name, row,
                  "the product is too large to represent");
      }
      design.values[row * width + first + column] = value;
      first += block.width;
    }
  }
  return design;
}

}  // namespace cuelbo::detail
