#pragma once

#include "core/expansion.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {

/// The regression must outlive it.
std::unique_ptr<Expansion> expand_regression(const Regression& regression, Backend& backend);

}  // namespace cuelbo::detail
