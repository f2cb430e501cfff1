#include "models/laws/laws.hpp"

#include "formula/design.hpp"
#include "models/laws/listed.hpp"

namespace cuelbo::detail {

using LawMaker = LawPointer(const ResponseForm&);

// Each is defined in its own file.
LawMaker make_ordinal_law, make_multinomial_law, make_zero_inflated_law, make_student_law;

LawPointer make_law(const ResponseForm& form) {
  if (form.classes > 0) return form.ordered ? make_ordinal_law(form) : make_multinomial_law(form);
  if (form.zero_inflated) return make_zero_inflated_law(form);
  if (form.degrees) return make_student_law(form);
  return std::make_shared<ListedLaw>(form);
}

Predictive keep_law(std::string kind, const ResponseForm& form) {
  Predictive kept{.kind = std::move(kind), .likelihood = form.likelihood};
  if (form.zero_inflated) kept.arrays["zero_inflated"] = {};
  if (form.degrees) kept.arrays["degrees"] = {*form.degrees};
  return kept;
}

LawPointer law_of(const Fit& fit) {
  const Predictive& kept = *fit.predictive;
  Predictive::require_sound(kept.likelihood.has_value());
  ResponseForm form{.likelihood = kept.likelihood.value(),
                    .zero_inflated = kept.arrays.contains("zero_inflated"),
                    .classes = size_of(fit.model.design->classes),
                    .ordered = fit.model.design->ordered};
  if (kept.arrays.contains("degrees")) form.degrees = kept.array("degrees", 1)[0];
  const bool is_listed = !form.degrees && !form.zero_inflated && form.classes == 0;
  Predictive::require_sound(form.degrees.value_or(0) >= 0 &&
                            (is_listed || kept.kind == "regression" || kept.kind == "mixed"));
  return make_law(form);
}

Value weighted_log_density(const ResponseLaw& law, const ObservedRows& rows,
                           ResponseLaw::Values etas, ResponseLaw::Values nuisances) {
  const Value once = law.log_density(rows, etas, nuisances);
  return rows.weights.empty() ? once : times(traced::data("weights", rows.weights), once);
}

}  // namespace cuelbo::detail
