#pragma once

#include <random>

namespace cuelbo::detail {

using Random = std::mt19937_64;

}  // namespace cuelbo::detail
