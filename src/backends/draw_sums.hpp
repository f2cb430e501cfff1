// Sums over all the draws of an estimate, kept on the back end until the end.
#pragma once

#include <vector>

#include "backends/workspace.hpp"

namespace cuelbo::detail {

/// Partial sums of `size` numbers, in several slots that are filled in parallel.
class SlottedSums {
 public:
  /// `capacity` is the most draws that one call will add.
  SlottedSums(Workspace& workspace, Index size, Index capacity);

  [[nodiscard]] std::vector<double> total() const;

 protected:
  Workspace& workspace_;
  Index size_;
  Index slots_;
  double* sums_;
};

/// Each row's sum of a batch, or of the product of two batches.
class RowTotals : public SlottedSums {
 public:
  using SlottedSums::SlottedSums;

  void add(Index draws, const kernels::Batch& left, const kernels::Batch& right = {});
};

/// The sum of left * right^T, row after row.
class OuterTotals : public SlottedSums {
 public:
  /// With `lower`, entries above the diagonal are left undefined.
  OuterTotals(Workspace& workspace, Index rows, Index columns, Index capacity, bool lower)
      : SlottedSums(workspace, rows * columns, capacity), columns_(columns), lower_(lower) {}

  void add(Index draws, const kernels::Batch& left, const kernels::Batch& right);

 private:
  Index columns_;
  bool lower_;
};

}  // namespace cuelbo::detail
