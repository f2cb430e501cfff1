#include "infer/evidence/methods.hpp"
#include "math/verdict.hpp"

namespace cuelbo::detail {
namespace {

std::optional<Integral> take_closed_form(const Job& /*job*/, Fitted& fitted) {
  const std::optional<double> value =
      fitted.latents ? fitted.latents->log_evidence() : std::nullopt;
  if (!value) return {};
  return Integral{.evidence = kernels::allow_for_rounding(
                      Evidence{.value = *value, .pareto_k = {}, .reliable = true})};
}

}  // namespace

const EvidenceMethod kClosedForm{.name = Evidence::Method::exact, .integrate = take_closed_form};

}  // namespace cuelbo::detail
