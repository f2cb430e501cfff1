#pragma once

#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// Tries each evidence method that applies, from the cheapest up, until one earns its verdict.
/// Where none applies, the result's method is `bound`.
Integral climb_ladder(const Job& job, Fitted& fitted);

}  // namespace cuelbo::detail
