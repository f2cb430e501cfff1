#include "models/regression/spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/limits.hpp"
#include "cuelbo/error.hpp"
#include "data/table_data.hpp"
#include "formula/design_matrix.hpp"
#include "formula/level_warnings.hpp"
#include "formula/model_call.hpp"
#include "formula/response.hpp"
#include "formula/rows.hpp"
#include "formula/terms.hpp"
#include "formula/variables.hpp"
#include "models/regression/assembly.hpp"

namespace cuelbo::detail {
namespace {

RawRegression evaluate_call(const ModelCall& call, const Terms& terms, const TableData& table,
                            const Rows& rows) {
  RawRegression raw;
  raw.call = call.text;
  raw.likelihood = call.likelihood;
  raw.standardize = call.standardize;
  raw.priors.scale = call.prior_scale;
  raw.priors.named = call.priors;
  raw.priors.adapts = call.adapt_priors && !call.g_prior;
  raw.priors.has_groups = terms.groups.has_value();
  raw.g_prior = call.g_prior;
  raw.response_name = call.response_text;
  Variable response = evaluate_variable(call.response, table, rows);
  raw.success = success_level(response);
  raw.response =
      response_values(std::move(response), call.likelihood, call.trials.has_value(), rows);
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

RegressionSpec specify_regression(const Formula& formula, const TableData& table, const Rows& rows,
                                  SparePriors spare) {
  RawRegression raw = evaluate_call(formula.call, formula.terms, table, rows);
  raw.priors.spare = spare;
  return assemble_regression(std::move(raw), rows);
}

std::vector<double> sum_offsets(const Terms& terms, const TableData& table, const Rows& rows) {
  std::vector<double> total(terms.offsets.empty() ? 0 : rows.size());
  for (const Expression& offset : terms.offsets) {
    std::ranges::transform(total, evaluate_numbers(offset, table, rows), total.begin(),
                           std::plus<>());
  }
  rows.require_finite("offset", total);
  return total;
}

Formulas match_calls(const TableData& table, const std::vector<std::string>& calls,
                     const ModelOptions& options) {
  std::vector<Formula> formulas;
  std::vector<std::string> columns;
  for (const std::string& text : calls) {
    const Formula& formula = formulas.emplace_back(text, table);
    std::vector<std::string> own = columns_in_use(formula.call, formula.terms);
    if (formula.call.kind == ModelKind::topics && own.size() == 1 &&
        !formula.call.settings.contains("document")) {
      if (table.column(own[0]).text) continue;  // an empty document is not a missing one
    }
    columns.insert(columns.end(), own.begin(), own.end());
  }
  return {std::move(formulas), Rows(table, columns, options.drop_missing)};
}

void require_plain_regression(const Formula& formula) {
  if (formula.call.kind == ModelKind::regression && !formula.terms.groups &&
      formula.call.settings.empty())
    return;
  throw InputError(
      "a sweep takes regressions without (1 | g) or its options; rank other models with compare");
}

}  // namespace cuelbo::detail
