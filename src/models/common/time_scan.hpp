// One pass of some draws over a series, as latent/scan.hpp describes.
#pragma once

#include "models/common/support.hpp"

namespace cuelbo::detail {

class TimeScan {
 public:
  /// The pass gives each draw this many `results`, which are sums over time. It holds the
  /// back end's launches while it lives.
  TimeScan(Workspace& workspace, Index steps, Index draws, Index results);

  /// There are several only on a GPU that the draws would not fill.
  [[nodiscard]] const kernels::BlockStage& blocks() const { return blocks_; }
  [[nodiscard]] bool is_cut() const { return blocks_.count > 1; }

  /// Room for this many numbers in each cell of a stage.
  [[nodiscard]] double* per_cell(Index numbers) const;
  [[nodiscard]] kernels::BlockMatrices matrices(int order, bool backward) const;
  /// Replaces each block's matrix by the product of all those up to it.
  void join(kernels::BlockMatrices& own) const;

  /// Where each cell puts its part of the results,
  [[nodiscard]] kernels::Batch parts() const { return parts_.batch(); }
  /// and their sums, with a column for each draw.
  [[nodiscard]] RowMatrix totals() const;

 private:
  Workspace& workspace_;
  Backend::Range range_;
  kernels::BlockStage blocks_;
  Index results_;
  DoubleBatch parts_;
};

/// Of one draw that costs this much over a series of `steps` values.
Workload scan_workload(double cost, Index steps);

}  // namespace cuelbo::detail
