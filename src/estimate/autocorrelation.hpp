// How much correlation between draws adds to the variance of their mean.
#pragma once

#include <span>

#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// The length of the blocks to which a series is reduced on its back end, so that few numbers come
/// to the host.
Index block_length(Index count);

/// The means of whole blocks of a series in the back end's memory.
std::vector<double> block_means(Workspace& workspace, const double* values, Index count,
                                Index length);

/// A series reduced to the means of consecutive blocks.
struct BlockMeans {
  std::vector<double> means;
  Index length = 1;
  double variance = 0;  ///< Of one of the series' own values.
};

/// The integrated autocorrelation time of a series: how many of its values are worth one
/// independent one. It is exactly 1 unless the correlation is more than chance would give, or the
/// series is `known_correlated`.
double autocorrelation_time(const BlockMeans& series, bool known_correlated = false);

/// The same for a whole series on the host.
double autocorrelation_time(std::span<const double> series);

}  // namespace cuelbo::detail
