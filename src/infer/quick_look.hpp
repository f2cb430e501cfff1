// The evidence of a small model with a plain posterior, for a small part of a fit's work.
#pragma once

#include "infer/evidence/stretched.hpp"

namespace cuelbo::detail {

bool suits_quick_look(const Model& model);

/// A brief search for modes, and then importance sampling about the one that it finds. At any sign
/// of trouble it gives nothing, and the model needs a fit. It reads the seed and the target error.
std::optional<StretchedIntegral> look_quickly(const Job& given);

}  // namespace cuelbo::detail
