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
/// For a FieldQ.
extern const EvidenceMethod kPopulationSampling;
/// For a discrete q.
extern const EvidenceMethod kFlattenedQ;
/// For a density with a normal near its posterior.
extern const EvidenceMethod kAdaptiveImportance;

}  // namespace cuelbo::detail
