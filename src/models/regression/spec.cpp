#include "models/regression/spec.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "data/table_data.hpp"
#include "formula/design.hpp"
#include "formula/group_checks.hpp"
#include "formula/model_call.hpp"
#include "formula/response.hpp"
#include "formula/rows.hpp"
#include "formula/terms.hpp"
#include "formula/variables.hpp"
#include "models/regression/assembly.hpp"

namespace cuelbo::detail {
namespace {

RawRegression evaluate_call(const ModelCall& call, const Terms& terms, const TableData& table,
                            const Rows& rows, DesignForm form) {
  RawRegression raw;
  raw.call = call.text;
  raw.likelihood = call.likelihood;
  raw.standardize = call.standardize;
  raw.priors.scale = call.prior_scale;
  raw.priors.named = call.priors;
  raw.priors.adapts = call.adapt_priors && !call.g_prior;
  raw.priors.has_groups = !terms.groups.empty();
  raw.g_prior = call.g_prior;
  raw.response_name = call.response_text;
  Variable response = evaluate_variable(call.response, table, rows);
  raw.success = success_level(response);
  raw.response =
      response_values(std::move(response), call.likelihood, call.trials.has_value(), rows);
  if (call.trials) {
    raw.trials_name =
        call.trials->kind == Expression::Kind::column ? call.trials->name : label_of(*call.trials);
    raw.trials = evaluate_numbers(*call.trials, table, rows);
  }
  raw.design = learn_regression_design(call, terms, table, rows, raw.warnings);
  raw.offset = raw.design.offset(table, rows);
  if (form == DesignForm::any && !call.g_prior && raw.design.is_mostly_levels()) {
    raw.coded = raw.design.encode_as_codes(table, rows);
  } else {
    raw.predictors = raw.design.encode(table, rows);
  }
  return raw;
}

}  // namespace

Design learn_regression_design(const ModelCall& call, const Terms& terms, const TableData& table,
                               const Rows& rows, std::vector<std::string>& warnings) {
  Design design = learn_design(terms, table, rows, warnings);
  for (const Predictor& predictor : design.predictors) {
    if (predictor.levels.size() != 1) continue;
    throw InputError(fmt::format(
        "the predictor {} is constant: it is {} in every row used; remove it from the formula",
        in_quotes(label_of(predictor.expression)), in_quotes(predictor.levels[0])));
  }
  check_group_terms(design, table, rows, warnings);
  design.trials = call.trials;
  design.trials_need_response = call.trials_need_response;
  return design;
}

RegressionSpec specify_regression(const Formula& formula, const TableData& table, const Rows& rows,
                                  SparePriors spare, DesignForm form) {
  RawRegression raw = evaluate_call(formula.call, formula.terms, table, rows, form);
  raw.priors.spare = spare;
  return assemble_regression(std::move(raw), rows);
}

}  // namespace cuelbo::detail
