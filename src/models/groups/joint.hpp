#pragma once

#include "cuelbo/model.hpp"

namespace cuelbo::detail {

/// A regression whose effects are unknowns like any other. `graph` is from lower_regression.
/// `integrated` has the same data with the effects integrated out, and says where a fit starts.
Model make_joint_model(Model graph, Model integrated);

}  // namespace cuelbo::detail
