#pragma once

#include "core/session.hpp"
#include "cuelbo/compare.hpp"

namespace cuelbo::detail {

/// Adds Fit::loo, the table "loo" and any findings. Without `refits`, influential rows keep the
/// figures that their weights gave.
void add_leave_one_out(Session& session, const Model& model, std::uint64_t seed, bool refits,
                       Fit& fit);

/// For ranked models that all have it: their differences, and whether the two rankings agree.
void compare_leave_one_out(Comparison& comparison);

}  // namespace cuelbo::detail
