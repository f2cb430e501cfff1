#include "sweep/efforts.hpp"

#include "parallel/lockstep.hpp"

namespace cuelbo::detail {

namespace {

/// So few are cheap to fit, and would nearly all be fitted in the end.
constexpr Index kFewModels = 32;

}  // namespace

bool looks_quickly(const Space& space) { return space.possible > kFewModels; }

Effort first_fit(const Space& space, Index scored) {
  return space.repeats || space.differ || scored <= kFewModels ? Effort::full_fit
                                                               : Effort::rough_fit;
}

// A normal proposal is trusted only where it fits closely, as its thin tails can hide weight.
std::optional<Effort> next_effort(const Score& score, bool matters, bool hopeless,
                                  double target_error) {
  if (score.state == Score::State::failed || score.effort == Effort::full_fit) return std::nullopt;
  const bool imprecise = matters && score.error > 1.5 * target_error;
  if (score.effort == Effort::rough_fit || score.is_quick_look != 0) {
    if (!imprecise) return std::nullopt;
    return score.effort == Effort::screened ? Effort::refined : Effort::full_fit;
  }
  const auto in_doubt = [&](double efficiency) {
    return score.state != Score::State::ok || score.ess < efficiency * score.samples;
  };
  if (score.effort == Effort::screened) {
    const bool is_close = !std::isnan(score.pareto_k) && score.error <= target_error;
    return (matters && !is_close) || in_doubt(0.9) ? std::optional(Effort::refined) : std::nullopt;
  }
  if (!imprecise && !in_doubt(hopeless && !matters ? 0 : 0.8)) return std::nullopt;
  return matters ? Effort::full_fit : Effort::rough_fit;
}

Index least_share(Effort effort, const Backend& backend, const Space& space) {
  const bool on_gpu = backend.device() == Device::cuda;
  const bool fits = effort >= Effort::rough_fit;
  if (looks_quickly(space) && (space.shares_calls || (on_gpu && space.by_user)))
    return fits ? kLockstepJobs / 8 : 2 * kLockstepJobs;
  if (on_gpu) return fits ? 1 : 1024;
  return fits ? backend.concurrency() : std::max<Index>(16, backend.concurrency());
}

}  // namespace cuelbo::detail
