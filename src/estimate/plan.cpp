#include "estimate/plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/options.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {

void check_draws(const EstimateOptions& options) {
  check_bound(options.bound);
  check_options(options);
  const Index samples = options.samples;
  const Index k = options.bound.k;
  if (samples % k == 0) return;
  const Index fewer = samples / k * k;
  throw InputError(fmt::format("samples is {}, which is not a multiple of k = {}; use {}{}",
                               samples, k, fewer > 0 ? fmt::format("{} or ", fewer) : "",
                               fewer + k));
}

Plan make_plan(const EstimateOptions& options, Index chunk_draws) {
  constexpr Index kMaxSobolPoints = Index{1} << (kernels::kSobolBits - 1);
  Plan plan{.k = options.bound.k};
  const bool paired = options.sampling == Sampling::antithetic;
  const bool scrambled = options.sampling == Sampling::rqmc;
  const Index least_groups = scrambled ? options.scrambles : paired ? 2 : 1;
  plan.groups = options.samples / plan.k / least_groups * least_groups;
  if (plan.groups == 0) {
    throw InputError(fmt::format("samples is {}, but k = {} with this sampling needs at least {}",
                                 options.samples, plan.k, plan.k * least_groups));
  }
  plan.unit_groups = scrambled ? plan.groups / options.scrambles : least_groups;
  if (plan.unit_groups > kMaxSobolPoints) {
    throw InputError("a Sobol scramble has at most 2^31 points; use more scrambles");
  }

  const Index step = paired ? 2 : 1;
  plan.span_groups = std::clamp(chunk_draws / plan.k / step * step, step, plan.groups);
  plan.capacity = std::min(plan.span_groups * plan.k, chunk_draws);
  return plan;
}

}  // namespace cuelbo::detail
