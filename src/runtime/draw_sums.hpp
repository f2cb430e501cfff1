// Sums over all the draws of an estimate, kept on the back end until the end.
#pragma once

#include <functional>
#include <vector>

#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// Partial sums of `size` numbers, in several slots that are filled in parallel.
class SlottedSums {
 public:
  /// `capacity` is the most draws that one call will add.
  SlottedSums(Workspace& workspace, Index size, Index capacity);

  [[nodiscard]] std::vector<double> total() const;
  /// `weight` times one of the totals, for the back end to add up.
  [[nodiscard]] kernels::SumTerm term(double weight, Index position) const {
    return {weight, sums_ + position, static_cast<std::int32_t>(slots_),
            static_cast<std::int32_t>(size_)};
  }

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

/// An entry of a gradient gains `weight` times one of the totals, or `weight` if there are none.
struct GradientTerm {
  Index entry = 0;
  double weight = 0;
  const SlottedSums* sums = nullptr;
  Index position = 0;
};

using AddTerm = std::function<void(const GradientTerm&)>;
/// Passes each term of a gradient to its argument.
using GradientTerms = std::function<void(const AddTerm&)>;

/// Adds up a gradient of `size` entries on the host,
std::vector<double> add_up(const GradientTerms& terms, Index size);
/// or enqueues that on the back end.
void add_up(const GradientTerms& terms, Index size, Workspace& workspace, double* gradient);

}  // namespace cuelbo::detail
