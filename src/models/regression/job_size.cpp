#include "models/regression/job_size.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "formula/design.hpp"
#include "formula/likelihood_traits.hpp"
#include "formula/variables.hpp"

namespace cuelbo::detail {
namespace {

std::string advice_on_size(const Design& design) {
  const Predictor& widest = *std::ranges::max_element(
      design.predictors, {}, [](const Predictor& own) { return own.levels.size(); });
  if (2 * widest.levels.size() < kMaxFittedUnknowns) return "use fewer terms or interactions";
  const Expression& e = widest.expression;
  return fmt::format("{} has {} levels, and (1 | {}) takes many more", in_quotes(label_of(e)),
                     widest.levels.size(), label_of(without_levels(e)));
}

}  // namespace

void require_fittable(const Formula& formula, const TableData& table, const Rows& rows) {
  const ModelCall& call = formula.call;
  const Terms& terms = formula.terms;
  if (!call.is_named_by_likelihood() || rows.size() * kMaxDesignColumns <= kMaxUnfittableCells)
    return;
  std::vector<std::string> warnings;
  const Design design = learn_design(terms, table, rows, warnings);
  const std::size_t columns = design.columns.size();
  if (2 * columns < kMaxFittedUnknowns || rows.size() * columns <= kMaxUnfittableCells) return;
  // Standardising drops the columns that are all zeros.
  const std::size_t unknowns =
      (call.standardize && terms.intercept ? count_live_columns(design, table, rows) : columns) +
      traits_of(call.likelihood).extras.size() + terms.groups.size();
  if (unknowns <= kMaxFittedUnknowns) return;
  throw InputError(fmt::format("fit takes up to {} unknowns, but {} has {}; {}", kMaxFittedUnknowns,
                               call.text, unknowns, advice_on_size(design)));
}

}  // namespace cuelbo::detail
