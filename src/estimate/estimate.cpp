#include <fmt/format.h>

#include "core/dispatcher.hpp"
#include "cuelbo/error.hpp"
#include "estimate/pipeline.hpp"

namespace cuelbo {
namespace detail {

void require_same_dim(const Model& model, const Approximation& q) {
  density_of(model);
  if (q.dim() == model.dim()) return;
  throw InputError(fmt::format("the approximation has {} dimensions, but {} has {}", q.dim(),
                               model.info().call, model.dim()));
}

Workload estimate_workload(const Model& model, const Approximation& q,
                           const EstimateOptions& options) {
  constexpr double kNormalCost = 40;
  constexpr double kDrawsAtOnce = 0x1p15;
  Workload draw = density_of(model).draw_workload();
  if (const Index rows = model.target()->abilities().rows; options.batch_rows > 0 && rows > 0)
    draw.operations *= static_cast<double>(options.batch_rows) / static_cast<double>(rows);
  // A callback on the host takes every draw there anyway.
  if (draw.operations > 0) {
    draw.operations +=
        kNormalCost * static_cast<double>(q.dim()) + static_cast<double>(q.parameters().size());
  }
  const auto samples = static_cast<double>(options.samples);
  return draw.times(samples, 1 + samples / kDrawsAtOnce);
}

}  // namespace detail

Estimate estimate(Context& context, const Model& model, const Approximation& q,
                  const EstimateOptions& options) {
  detail::require_same_dim(model, q);
  const EstimateOptions chosen = detail::with_defaults(options, q.distribution());
  detail::check_draws(chosen);
  return context.dispatcher().run([&] { return detail::estimate_workload(model, q, chosen); },
                                  [&](detail::Session& session) {
                                    session.begin("estimating", chosen.samples);
                                    return detail::run_vetted(session, model, q.distribution(),
                                                              {chosen});
                                  });
}

}  // namespace cuelbo
