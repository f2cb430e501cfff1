#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/table_data.hpp"
#include "formula/expression.hpp"
#include "formula/model_call.hpp"

namespace cuelbo::detail {

/// A main effect or an interaction, as ascending indices into Terms::variables.
using Term = std::vector<std::uint32_t>;

struct GroupTerm;

/// The right side of a formula with its operators carried out.
struct Terms {
  /// Columns and functions of columns that some term uses, in order of first appearance.
  std::vector<Expression> variables;
  std::vector<Term> terms;          ///< Main effects, then pairs, and so on.
  std::vector<Expression> offsets;  ///< What is inside each offset().
  bool intercept = true;
  std::vector<GroupTerm> groups;
  std::vector<std::string> labels{};  ///< The columns that '.' left out as labels.

  /// Whether its only group term is (1 | g), with one column for g.
  [[nodiscard]] bool has_lone_intercepts() const;
};

/// Effects that vary by group, as in (x | g). The wiggles of s(x) are such a term, with one group.
struct GroupTerm {
  std::vector<Expression> factors;  ///< A group is a combination of their levels.
  Terms effects;
  bool correlated = true;
};

/// A call, matched against a table's columns.
struct Formula {
  /// Also checks that every column the call names is in the table.
  Formula(ModelCall parsed, const TableData& table);

  ModelCall call;
  Terms terms;
};

/// The columns whose values the model needs, perhaps with repeats.
std::vector<std::string> columns_in_use(const ModelCall& call, const Terms& terms);

}  // namespace cuelbo::detail
