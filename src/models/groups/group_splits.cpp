#include "models/groups/group_splits.hpp"

#include <algorithm>

#include "cuda/tuning.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kLeastShare = 32;

/// A member takes at least an eighth of a share, and enough rows to repay its copy of the unknowns.
Index crew_for(Index rows, Index dim, Index share) {
  const Index members = rows / std::max(share / 8, dim / 4);
  if (members >= kernels::cuda::kBlockThreads) return kernels::cuda::kBlockThreads;
  return members >= kernels::cuda::kWarp ? kernels::cuda::kWarp : 1;
}

/// Short groups go in runs of about a share of the rows. On a GPU, a long one has a crew to itself.
GroupSplits split_for(const Backend& backend, std::span<const Index> starts, Index dim,
                      Index draws) {
  const bool on_gpu = backend.device() == Device::cuda;
  const Index positions = on_gpu ? 1 << 17 : 1 << 10;
  const Index share = std::max(starts.back() * draws / positions, kLeastShare);
  GroupSplits plan;
  for (Index group = 0; group + 1 < size_of(starts); ++group) {
    const Index start = starts[to_size(group)];
    const Index rows = starts[to_size(group + 1)] - start;
    const Index crew = on_gpu ? crew_for(rows, dim, share) : 1;
    if (group == 0 || crew > 1 || plan.splits.back().crew > 1 ||
        start - starts[to_size(plan.splits.back().first_group)] >= share) {
      plan.splits.push_back({.first_group = group, .crew = crew});
    }
    kernels::GroupSplit& split = plan.splits.back();
    split.end_group = group + 1;
    split.length = std::max(split.length, 2 * dim + 3 * kernels::ceil_div(rows, crew));
  }
  std::ranges::stable_sort(plan.splits, {}, &kernels::GroupSplit::crew);
  for (kernels::GroupSplit& split : plan.splits) {
    split.scratch = plan.scratch_numbers;
    plan.scratch_numbers += split.crew * split.length;
  }
  plan.width = std::min(draws, draws_at_once(backend, plan.scratch_numbers));
  return plan;
}

}  // namespace

GroupSplits split_groups(const Backend& backend, std::span<const Index> group_rows, Index dim,
                         Index capacity) {
  for (Index draws = kernels::round_up(capacity, kernels::kDrawPadding);;) {
    GroupSplits plan = split_for(backend, group_rows, dim, draws);
    // If the scratch holds fewer draws than were counted on, a GPU needs finer splits.
    if (plan.width == draws || backend.device() != Device::cuda) return plan;
    draws = plan.width;
  }
}

Index widest_crew(Index rows, Index dim) { return crew_for(rows, dim, kLeastShare); }

}  // namespace cuelbo::detail
