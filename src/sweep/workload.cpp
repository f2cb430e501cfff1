#include "sweep/workload.hpp"

#include "parallel/lockstep.hpp"
#include "sweep/efforts.hpp"

namespace cuelbo::detail {
namespace {

Workload model_workload(const Space& space, const Key& key, double models) {
  constexpr double kScreeningDraws = 150;
  constexpr double kSigmaNodes = 50;
  constexpr double kWarpLanes = 32;
  constexpr double kBatchModels = 4096;
  const std::shared_ptr<const Problem> problem = space.problem(key.base);
  if (problem->numbers.empty()) {
    const Model model = space.model(key);
    const Workload one = model.target()->fit_workload({});
    Workload all = one.times(models, models);
    all.waits = one.waits * models;
    if (looks_quickly(space) && space.by_user) {
      // A batch waits once for all its models. But each hands over a thread, for a few times less.
      constexpr double kHandOversInWait = 4;
      all.span /= static_cast<double>(kLockstepJobs);
      all.waits /= kHandOversInWait;
      all.in_double = true;
    }
    return all;
  }
  std::vector<std::int32_t> chosen;
  problem->choose_columns(key, chosen);
  const auto columns = static_cast<double>(chosen.size());
  const bool sampled = problem->design.method == kernels::SweepMethod::sampled;
  const double each = sampled
                          ? kScreeningDraws * regression_cost(problem->design.rows, size_of(chosen))
                          : columns * columns * (columns + kSigmaNodes);
  return Workload{.operations = each, .span = each / kWarpLanes, .in_double = !sampled}.times(
      models, 10 + models / kBatchModels);
}

}  // namespace

Workload sweep_workload(const Space& space) {
  constexpr Index kSampled = 5;
  const Index count = space.first_key_count();
  const Index sampled = std::min(kSampled, count);
  const double models = space.search > 0
                            ? std::min(static_cast<double>(space.search), space.possible)
                            : static_cast<double>(count);
  Workload all;
  for (Index i = 0; i < sampled; ++i) {
    // The sweep names a model that fails.
    space.visit_first_keys(std::array{(2 * i + 1) * count / (2 * sampled)}, [&](const Key& key) {
      failure_of([&] { all += model_workload(space, key, models / static_cast<double>(sampled)); });
    });
  }
  return all;
}

}  // namespace cuelbo::detail
