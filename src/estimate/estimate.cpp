#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cuelbo/error.hpp"
#include "estimate/pipeline.hpp"

namespace cuelbo {
namespace detail {

Estimate require_finite(Estimate estimate, Precision precision) {
  const bool value_is_finite =
      std::isfinite(estimate.value) && !std::isnan(estimate.standard_error);
  if (value_is_finite &&
      std::ranges::all_of(estimate.gradient, [](double g) { return std::isfinite(g); })) {
    return estimate;
  }
  throw Error(fmt::format(
      "the {} is not finite: the model's density overflows at some of q's draws; start from a "
      "narrower or fitted q, or rescale data that are huge or tiny{}",
      value_is_finite ? "gradient" : "bound", precision == Precision::f32 ? ", or use f64" : ""));
}

void require_same_dim(const Model& model, const Approximation& q) {
  if (q.dim() == model.dim()) return;
  throw InputError(fmt::format("the approximation has {} dimensions, but {} has {}", q.dim(),
                               model.info().call, model.dim()));
}

}  // namespace detail

Estimate estimate(Context& context, const Model& model, const Approximation& q,
                  const EstimateOptions& options) {
  detail::require_same_dim(model, q);
  detail::require_whole_groups(options.samples, options.bound.k);
  return detail::require_finite(
      detail::run_pipeline(context.session(), model, q.distribution(), {options}),
      context.precision());
}

}  // namespace cuelbo
