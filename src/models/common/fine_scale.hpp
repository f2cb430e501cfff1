#pragma once

#include <cstddef>
#include <vector>

namespace cuelbo::detail {

/// How tightly some of a column's values gather, whatever lies between its clusters or states.
struct FineScale {
  /// That of a normal as dense at its peak as the values are where they are densest. A cluster that
  /// holds a share f of the values gives about its own sd / f. Infinite if there are too few
  /// values.
  double sd = 0;
  /// How often the commonest value occurs. It counts once toward `sd`.
  std::size_t ties = 0;
};

/// Densities are measured over this share of the values, and over no fewer than ten.
FineScale fine_scale(std::vector<double> values, double share);

}  // namespace cuelbo::detail
