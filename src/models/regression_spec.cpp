#include "models/regression_spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "cuelbo/error.hpp"
#include "io/table_data.hpp"
#include "models/design_matrix.hpp"
#include "models/level_warnings.hpp"
#include "models/limits.hpp"
#include "models/model_call.hpp"
#include "models/regression_assembly.hpp"
#include "models/response.hpp"
#include "models/rows.hpp"
#include "models/terms.hpp"
#include "models/variables.hpp"

namespace cuelbo::detail {
namespace {

std::vector<double> sum_offsets(const Terms& terms, const TableData& table, const Rows& rows) {
  std::vector<double> total(terms.offsets.empty() ? 0 : rows.size());
  for (const Expression& offset : terms.offsets) {
    std::ranges::transform(total, evaluate_numbers(offset, table, rows), total.begin(),
                           std::plus<>());
  }
  rows.require_finite("offset", total);
  return total;
}

RawRegression evaluate_call(const ModelCall& call, const Terms& terms, const TableData& table,
                            const Rows& rows) {
  RawRegression raw;
  raw.call = call.text;
  raw.likelihood = call.likelihood;
  raw.standardize = call.standardize;
  raw.prior_scale = call.prior_scale;
  raw.g_prior = call.g_prior;
  raw.response_name = call.response_text;
  raw.response = response_values(evaluate_variable(call.response, table, rows), call.likelihood,
                                 call.trials.has_value(), rows);
  if (call.trials) {
    raw.trials_name = call.trials->name;
    raw.trials = evaluate_numbers(*call.trials, table, rows);
  }
  raw.offset = sum_offsets(terms, table, rows);

  if (terms.variables.size() > kMaxDesignCells / rows.size()) {
    throw InputError(
        fmt::format("the formula has {} variables in {} rows, and the limit is {} cells",
                    terms.variables.size(), rows.size(), kMaxDesignCells));
  }
  std::vector<Variable> variables;
  variables.reserve(terms.variables.size());
  for (const Expression& expression : terms.variables) {
    variables.push_back(view_variable(expression, table, rows));
    if (!expression.is_call_of("factor")) warn_about_levels(variables.back(), rows, raw.warnings);
  }
  raw.design = build_design(terms, variables, rows);
  return raw;
}

}  // namespace

Formula::Formula(std::string_view text, const TableData& table)
    : call(parse_model_call(text)), terms(expand_terms(call, table)) {}

RegressionSpec specify_regression(const Formula& formula, const TableData& table,
                                  const Rows& rows) {
  return assemble_regression(evaluate_call(formula.call, formula.terms, table, rows), rows);
}

std::vector<RegressionSpec> specify_regressions(const Table& table,
                                                const std::vector<std::string>& calls,
                                                const ModelOptions& options) {
  std::vector<Formula> formulas;
  std::vector<std::string> columns;
  for (const std::string& text : calls) {
    const Formula& formula = formulas.emplace_back(text, table.data());
    std::ranges::move(columns_in_use(formula.call, formula.terms), std::back_inserter(columns));
  }
  const Rows rows(table.data(), columns, options.drop_missing);

  std::vector<RegressionSpec> specs;
  specs.reserve(formulas.size());
  for (const Formula& formula : formulas)
    specs.push_back(specify_regression(formula, table.data(), rows));
  return specs;
}

}  // namespace cuelbo::detail
