#include "models/common/time_scan.hpp"

namespace cuelbo::detail {
namespace {

/// Shorter blocks would take longer to join than to walk.
constexpr Index kLeastBlockSteps = 16;
/// A scan takes up to about this many times the work of a walk, so fewer blocks gain nothing.
constexpr Index kScanOverhead = 3;

kernels::BlockStage cut_time(const Backend& backend, Index steps, Index draws) {
  using namespace kernels;
  // A GPU's concurrency counts warps of 32, of which these kernels' registers let half run at most.
  const Index threads = backend.device() == Device::cuda ? 16 * backend.concurrency() : 0;
  const Index stride = round_up(draws, LongStage::kGrain);
  const Index wanted = std::max<Index>(threads / stride, 1);
  // Normals come in fours, which a warp's blocks then make at the same steps.
  Index length = round_up(std::max(ceil_div(steps, wanted), kLeastBlockSteps), 4);
  if (steps <= kScanOverhead * length) length = steps;
  const Index count = ceil_div(steps, length);
  return {{{count * stride, length}}, steps, count, draws, stride};
}

}  // namespace

TimeScan::TimeScan(Workspace& workspace, Index steps, Index draws, Index results)
    : workspace_(workspace),
      range_(workspace.backend(), "cuelbo series pass", /*holds=*/true),
      blocks_(cut_time(workspace.backend(), steps, draws)),
      results_(results),
      parts_(workspace, results, is_cut() ? blocks_.draws : draws) {}

double* TimeScan::per_cell(Index numbers) const {
  return workspace_.array<double>(numbers *
                                  kernels::round_up(blocks_.draws, kernels::kDrawPadding));
}

kernels::BlockMatrices TimeScan::matrices(int order, bool backward) const {
  return {per_cell(Index{order} * order), order, backward};
}

void TimeScan::join(kernels::BlockMatrices& own) const {
  kernels::BlockMatrices spare = matrices(own.order, own.backward);
  // No block reads the last product.
  for (Index span = 1; span < blocks_.count - 1; span *= kernels::JoinBlocks::kRadix) {
    workspace_.backend().run_latent({kernels::JoinBlocks{blocks_, span, own, spare}});
    std::swap(own, spare);
  }
}

RowMatrix TimeScan::totals() const {
  if (!is_cut()) return parts_.fetch();
  const DoubleBatch sums(workspace_, results_, blocks_.sets);
  workspace_.backend().run_latent({kernels::SumBlocks{
      {results_ * blocks_.sets, blocks_.count}, blocks_.sets, parts(), sums.batch()}});
  return sums.fetch();
}

Workload scan_workload(double cost, Index steps) {
  // The joins take about as long again as the blocks.
  const double share = 2.0 * kScanOverhead * kLeastBlockSteps / static_cast<double>(steps);
  return {.operations = cost, .span = cost * std::min(share, 1.0), .in_double = true};
}

}  // namespace cuelbo::detail
