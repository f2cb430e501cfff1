// The parts of a fit's and a comparison's text that come from the posterior's draws.
#pragma once

#include <string>

#include "cuelbo/compare.hpp"

namespace cuelbo::schema {

/// The summary, or for a fit that has none, its means and sds. Empty if it has neither.
std::string posterior_table(const Fit& fit);

/// Each of these is empty if the result has no such part.
std::string describe_loo(const Fit& fit);
std::string describe_loo(const Comparison& comparison);
std::string describe_sensitivity(const Comparison& comparison);

bool is_standardised(const ModelInfo& model);

}  // namespace cuelbo::schema
