#pragma once

#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// Looks for what a method's own weights cannot show: mass at a known mode that its draws do not
/// reach, and a user's model that fails beside them.
void audit_draws(const Job& job, Located& located, Integral& integral);

}  // namespace cuelbo::detail
