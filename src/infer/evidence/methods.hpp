// The evidence methods. Each one's file says what it needs of a fit.
#pragma once

#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// For a LatentQ that knows its evidence.
extern const EvidenceMethod kClosedForm;
/// For a LatentQ that has MarkovChains.
extern const EvidenceMethod kBridge;
/// For draws of a q that covers the posterior.
extern const EvidenceMethod kImportanceFromQ;
/// For a SampledField.
extern const EvidenceMethod kPopulationSampling;
/// For a discrete q.
extern const EvidenceMethod kFlattenedQ;
/// For a density with a normal near its posterior.
extern const EvidenceMethod kAdaptiveImportance;
/// These three are for any density that `is_searchable`.
extern const EvidenceMethod kModes;
extern const EvidenceMethod kStructured;
extern const EvidenceMethod kAnnealing;

/// Whether the fit's density is the true one, and not a bound that stands in for it.
inline bool is_searchable(const Fitted& fitted) {
  return fitted.density && !fitted.pseudo_marginal;
}

}  // namespace cuelbo::detail
