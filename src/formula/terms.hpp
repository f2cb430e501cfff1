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

/// The right side of a formula with its operators carried out.
struct Terms {
  /// Columns and functions of columns that some term uses, in order of first appearance.
  std::vector<Expression> variables;
  std::vector<Term> terms;          ///< Main effects, then pairs, and so on.
  std::vector<Expression> offsets;  ///< What is inside each offset().
  bool intercept = true;
  std::optional<Expression> groups{};  ///< The g of (1 | g).
  std::vector<std::string> labels{};   ///< The columns that '.' left out as labels.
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
