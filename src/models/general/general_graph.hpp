// A general regression without its groups, as a traced graph.
#pragma once

#include "families/normal.hpp"
#include "models/general/general.hpp"

namespace cuelbo::detail {

/// Any priors beyond those of its unknowns are ignored.
Model lower_general(const GeneralRows& rows, const Priors& priors);

/// With fewer, the joint mode of a scale lies far below its posterior.
bool has_ample_rows(const GeneralRows& rows);

/// The Laplace approximation. It refuses a response that the predictors fit exactly.
Normal find_mode(const GeneralRows& rows, const Priors& priors);

}  // namespace cuelbo::detail
