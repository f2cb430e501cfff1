// Which figures may become posterior probabilities, for comparisons and sweeps alike.
#pragma once

#include <string_view>

#include "core/findings.hpp"
#include "cuelbo/compare.hpp"

namespace cuelbo::detail {

EvidenceKind kind_of_evidence(const Fit& fit);

/// Why a figure of this kind gives no probability, as a clause.
std::string_view why_no_probability(EvidenceKind kind);

/// Whether the models that have a true evidence get probabilities. One that is left alone by the
/// others would get 1, whatever the data.
inline bool gives_probabilities(std::size_t with_evidence, std::size_t without) {
  return without == 0 || with_evidence > 1;
}

/// Adds what becomes of the other models' probabilities when some have none.
void explain_remaining(std::size_t with_evidence, Findings& findings);

}  // namespace cuelbo::detail
