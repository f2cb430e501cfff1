#include "backends/draw_sums.hpp"

#include <algorithm>

namespace cuelbo::detail {
namespace {

Index count_slots(Index size, Index capacity) {
  constexpr Index kSlotDraws = 1024;
  constexpr Index kMostNumbers = Index{1} << 20;
  return std::max<Index>(std::min(capacity / kSlotDraws, kMostNumbers / size), 1);
}

}  // namespace

SlottedSums::SlottedSums(Workspace& workspace, Index size, Index capacity)
    : workspace_(workspace),
      size_(size),
      slots_(count_slots(size, capacity)),
      sums_(workspace.zeros<double>(slots_ * size)) {}

std::vector<double> SlottedSums::total() const {
  std::vector<double> sums = workspace_.fetch(sums_, slots_ * size_);
  for (Index i = size_; i < size_of(sums); ++i) sums[to_size(i % size_)] += sums[to_size(i)];
  sums.resize(to_size(size_));
  return sums;
}

void RowTotals::add(Index draws, const kernels::Batch& left, const kernels::Batch& right) {
  const Index share = kernels::round_up(kernels::ceil_div(draws, slots_), kernels::kDrawPadding);
  workspace_.backend().run(
      kernels::RowSum{{slots_ * size_, share}, draws, size_, left, right, sums_});
}

void OuterTotals::add(Index draws, const kernels::Batch& left, const kernels::Batch& right) {
  workspace_.backend().run(
      kernels::OuterSum{draws, size_ / columns_, columns_, left, right, lower_, slots_, sums_});
}

}  // namespace cuelbo::detail
