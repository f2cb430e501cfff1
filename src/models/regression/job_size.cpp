#include "models/regression/job_size.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "formula/design_matrix.hpp"
#include "formula/likelihood_traits.hpp"

namespace cuelbo::detail {
namespace {

std::size_t count_levels(const Variable& variable) {
  return variable.factor ? variable.factor->levels.size() : 0;
}

std::string advice_on_size(const Terms& terms, const std::vector<Variable>& variables) {
  const auto widest = std::ranges::max_element(variables, {}, count_levels);
  if (2 * count_levels(*widest) < kMaxFittedUnknowns) return "use fewer terms or interactions";
  const Expression& e = terms.variables[static_cast<std::size_t>(widest - variables.begin())];
  return fmt::format("{} has {} levels, and (1 | {}) takes many more", in_quotes(widest->label),
                     count_levels(*widest), label_of(e.is_call_of("factor") ? e.operands[0] : e));
}

}  // namespace

void require_fittable(const Formula& formula, const TableData& table, const Rows& rows) {
  const ModelCall& call = formula.call;
  const Terms& terms = formula.terms;
  if (call.kind != ModelKind::regression || rows.size() * kMaxDesignColumns <= kMaxUnfittableCells)
    return;
  std::vector<Variable> variables;
  variables.reserve(terms.variables.size());
  for (const Expression& e : terms.variables) {
    variables.push_back(is_factor(e, table) ? evaluate_variable(e, table, rows)
                                            : Variable{.label = label_of(e)});
  }
  const DesignSize size = measure_design(terms, variables, rows.size());
  const bool has_dispersion =
      !models_successes(call.likelihood) && call.likelihood != Likelihood::poisson;
  // Standardising drops the columns that are all zeros.
  const std::size_t unknowns =
      (call.standardize && terms.intercept ? size.live_columns : size.columns) +
      (has_dispersion ? 1 : 0) + (terms.groups ? 1 : 0);
  if (unknowns <= kMaxFittedUnknowns || rows.size() * size.columns <= kMaxUnfittableCells) return;
  throw InputError(fmt::format("fit takes up to {} unknowns, but {} has {}; {}", kMaxFittedUnknowns,
                               call.text, unknowns, advice_on_size(terms, variables)));
}

}  // namespace cuelbo::detail
