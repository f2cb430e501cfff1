#pragma once

#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// Weighs all the findings, and gives the Fit with its verdicts. Nothing else makes one.
/// `findings` are those about the model itself, which come first.
Fit conclude(const Job& job, Fitted fitted, const Integral& integral, Details details,
             Findings findings);

}  // namespace cuelbo::detail
