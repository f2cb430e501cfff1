#pragma once

#include <cstdint>
#include <vector>

namespace cuelbo::detail {

/// A rule for an expectation under the standard normal.
struct NormalRule {
  std::vector<double> points;
  std::vector<double> weights;
};

/// With the points nearest the centre first.
NormalRule gauss_hermite(std::int64_t nodes);

}  // namespace cuelbo::detail
