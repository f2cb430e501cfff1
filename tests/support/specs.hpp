#pragma once

#include "models/catalogue.hpp"
#include "models/regression/spec.hpp"

namespace cuelbo::detail {

inline std::vector<RegressionSpec> specify_regressions(const Table& table,
                                                       const std::vector<std::string>& calls,
                                                       const ModelOptions& options) {
  const Formulas formulas = match_calls(table.data(), calls, options);
  std::vector<RegressionSpec> specs;
  specs.reserve(calls.size());
  for (const Formula& formula : formulas.all)
    specs.push_back(specify_regression(formula, table.data(), formulas.rows));
  return specs;
}

}  // namespace cuelbo::detail
