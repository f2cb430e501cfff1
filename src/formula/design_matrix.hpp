#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "formula/rows.hpp"
#include "formula/terms.hpp"
#include "formula/variables.hpp"

namespace cuelbo::detail {

struct DesignColumn {
  std::string name;
  bool interaction = false;
  /// The column holds (raw value - centre) / scale.
  double centre = 0;
  double scale = 1;
  int term = -1;  ///< Its place among a formula's terms.
};

struct Design {
  bool intercept = true;  ///< If so, it is the first column.
  std::vector<DesignColumn> columns{};
  std::vector<double> values{};  ///< Row after row.
};

/// Sizes a design and fills in its intercept, leaving the caller to append the other `columns` and
/// set their values. Throws InputError if it would be empty or too large.
Design start_design(bool intercept, std::size_t predictors, std::size_t rows);

struct DesignSize {
  std::size_t columns = 0;
  /// Without those of combinations of levels that no row has.
  std::size_t live_columns = 0;
};

/// The size of what build_design would give. It needs only the variables' levels.
DesignSize measure_design(const Terms& terms, const std::vector<Variable>& variables,
                          std::size_t rows);

/// The matrix that R's model.matrix gives with treatment contrasts.
Design build_design(const Terms& terms, const std::vector<Variable>& variables, const Rows& rows);

}  // namespace cuelbo::detail
