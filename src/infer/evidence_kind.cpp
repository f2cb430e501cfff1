#include "infer/evidence_kind.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/doubts.hpp"

namespace cuelbo::detail {

EvidenceKind kind_of_evidence(const Fit& fit) {
  const auto has = [&](const Doubt& doubt) {
    return std::ranges::count(fit.findings, doubt.code, &Finding::code) > 0;
  };
  if (has(doubt::kUnnormalisedPrior)) return EvidenceKind::unnormalised;
  if (has(doubt::kTunedParameters)) return EvidenceKind::optimised;
  return fit.log_evidence.lower_bound ? EvidenceKind::lower_bound : EvidenceKind::evidence;
}

std::string_view why_no_probability(EvidenceKind kind) {
  switch (kind) {
    case EvidenceKind::lower_bound:
      return "the figure is only a lower bound, so the true rank may be higher";
    case EvidenceKind::optimised:
      return "parameters are optimised, not integrated, which flatters the figure and its rank";
    case EvidenceKind::unnormalised:
      return "the prior is not normalised, so the figure is off by an unknown constant";
    case EvidenceKind::evidence:
      break;
  }
  return "no other model has a true evidence to weigh it against";
}

std::string describe_remaining(std::size_t with_evidence) {
  if (with_evidence == 0) return "No model has a true evidence, so there are no probabilities.";
  if (with_evidence == 1) {
    return fmt::format("The one model with a true evidence has no probability either: {}.",
                       why_no_probability(EvidenceKind::evidence));
  }
  return fmt::format(
      "The probabilities are among the other {} models alone, and do not say that any of those is "
      "the best of all.",
      with_evidence);
}

}  // namespace cuelbo::detail
