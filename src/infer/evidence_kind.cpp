#include "infer/evidence_kind.hpp"

#include <algorithm>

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

void explain_remaining(std::size_t with_evidence, Findings& findings) {
  findings.add(with_evidence == 0   ? doubt::kNoTrueEvidence
               : with_evidence == 1 ? doubt::kOneTrueEvidence
                                    : doubt::kPartialProbabilities,
               {{"count", with_evidence}, {"reason", why_no_probability(EvidenceKind::evidence)}});
}

}  // namespace cuelbo::detail
