// How a table's columns become a model's inputs. A Design keeps the terms, levels and scaling that
// it learned from the fitted rows, and none of the rows, so it encodes any others in the same way.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "formula/coded_matrix.hpp"
#include "formula/rows.hpp"
#include "formula/terms.hpp"

namespace cuelbo::detail {

/// A column of a table, or a function of columns.
struct Predictor {
  Expression expression;
  std::vector<std::string> levels{};  ///< The reference level first. Empty for numbers.
  bool yes_no = false;                ///< Whether text that says yes or no stands for 1 or 0.

  /// The place of each row's level among `levels`. One that is not there is refused, or if
  /// that is allowed, is Factor::kMissing.
  [[nodiscard]] std::vector<std::uint32_t> codes(const TableData& table, const Rows& rows,
                                                 bool allows_new = false) const;
};

/// How one predictor enters one term.
struct Contrast {
  std::uint32_t predictor = 0;
  std::uint32_t first_level = 0;  ///< 1 if the reference level has no column.
};

struct DesignColumn {
  std::string name;
  int term = -1;  ///< The intercept has none.
  /// Its place among the term's combinations of levels, of which the first changes fastest.
  std::size_t place = 0;
  /// The column holds (raw value - centre) / scale.
  double centre = 0;
  double scale = 1;
};

struct GroupDesign;

struct Design {
  std::vector<Predictor> predictors;
  std::vector<std::vector<Contrast>> terms;
  /// Any intercept is first. A combination of levels that no fitted row has may be left out.
  std::vector<DesignColumn> columns;
  std::vector<Expression> offsets;
  std::vector<GroupDesign> groups;
  std::optional<Expression> trials;   ///< A regression's, which a new response depends on.
  bool trials_need_response = false;  ///< If so, rows that lack them have one trial each.
  /// The levels of a response that is a choice among them, and whether they have an order.
  std::vector<std::string> classes;
  bool ordered = false;

  [[nodiscard]] bool has_intercept() const { return !columns.empty() && columns[0].term < 0; }
  /// The linear predictors of each row. Each has its own coefficients and effects.
  [[nodiscard]] std::size_t outputs() const {
    return classes.empty() || ordered ? 1 : classes.size() - 1;
  }
  /// The cuts between ordered classes, which take the intercept's place after the slopes.
  [[nodiscard]] std::size_t cuts() const { return ordered ? classes.size() - 1 : 0; }
  /// That of a column's term, such as "a:b".
  [[nodiscard]] std::string name_of_term(std::size_t column) const;
  /// Of new rows. It is empty if they each have one.
  [[nodiscard]] std::vector<double> trials_of(const TableData& table, const Rows& rows) const;
  /// The predictor's levels that have a column, the columns of its basis, or 1.
  [[nodiscard]] std::size_t width(const Contrast& contrast) const;

  /// The names of the columns that it reads, each once.
  [[nodiscard]] std::vector<std::string> inputs(bool for_new_rows = false) const;
  /// Those columns of another table, in any order. Refuses by name any that it lacks.
  [[nodiscard]] std::set<const Column*> find_inputs(const TableData& table) const;
  /// Every row of another table, or of a part of one. Refuses a missing column or value.
  [[nodiscard]] Rows new_rows(const TableData& table) const;

  /// The scaled columns, row after row. The rows must have a value in each input.
  [[nodiscard]] std::vector<double> encode(const TableData& table, const Rows& rows) const;
  /// Whether it has many columns, and far fewer terms.
  [[nodiscard]] bool is_mostly_levels() const;
  /// The same rows as `encode` gives, but not scaled.
  [[nodiscard]] CodedMatrix encode_as_codes(const TableData& table, const Rows& rows) const;
  /// Each row's sum of the offsets. Empty if there are none.
  [[nodiscard]] std::vector<double> offset(const TableData& table, const Rows& rows) const;
  /// Zeros for so many rows, with the intercept filled in. Refuses a size past the limits.
  [[nodiscard]] std::vector<double> allocate(std::size_t rows) const;
  /// Scales raw values in place, as `encode` does.
  void rescale(std::span<double> values) const;
};

/// A GroupTerm, with the groups that the fitted rows have.
struct GroupDesign {
  std::vector<Predictor> factors;
  /// Each group's level of each factor, in order. One factor's own levels need no list.
  std::vector<std::vector<std::uint32_t>> combinations;
  Design effects;
  bool correlated = true;

  [[nodiscard]] bool is_smooth() const { return factors.empty(); }
  [[nodiscard]] std::size_t size() const;
  /// Such as "a:b", or "s(x)".
  [[nodiscard]] std::string label() const;
  [[nodiscard]] std::string level(std::size_t group) const;
  /// Each row's group, or Factor::kMissing for one that no fitted row is in.
  [[nodiscard]] std::vector<std::uint32_t> codes(const TableData& table, const Rows& rows) const;
};

/// The columns of R's model.matrix with treatment contrasts, not yet scaled. It warns of text that
/// may not be meant as levels.
Design learn_design(const Terms& terms, const TableData& table, const Rows& rows,
                    std::vector<std::string>& warnings);

/// The same, for a model that takes every variable as numbers. Arrays have no table.
Design numeric_design(const Terms& terms, const TableData* table, const Rows& rows);

/// The columns, less those of combinations of levels that none of these rows has.
std::size_t count_live_columns(const Design& design, const TableData& table, const Rows& rows);

}  // namespace cuelbo::detail
