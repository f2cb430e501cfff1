#pragma once

#include "runtime/workload.hpp"
#include "sweep/space.hpp"

namespace cuelbo::detail {

/// From a few of the space's models.
Workload sweep_workload(const Space& space);

}  // namespace cuelbo::detail
