#pragma once

#include "cuelbo/cuelbo.h"
#include "cuelbo/estimate.hpp"

namespace cuelbo::c_api {

/// With the names and defaults of `cuelbo estimate`.
EstimateOptions read_estimate_options(const cuelbo_options* options);

}  // namespace cuelbo::c_api
