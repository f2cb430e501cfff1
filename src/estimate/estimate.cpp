#include <fmt/format.h>

#include "cuelbo/error.hpp"
#include "estimate/pipeline.hpp"

namespace cuelbo {
namespace detail {

void require_density(const Model& model) {
  if (model.target()->abilities().density) return;
  throw InputError(model.info().call + " has a q of its own form, so only fit and compare take it");
}

void require_same_dim(const Model& model, const Approximation& q) {
  require_density(model);
  if (q.dim() == model.dim()) return;
  throw InputError(fmt::format("the approximation has {} dimensions, but {} has {}", q.dim(),
                               model.info().call, model.dim()));
}

}  // namespace detail

Estimate estimate(Context& context, const Model& model, const Approximation& q,
                  const EstimateOptions& options) {
  detail::require_same_dim(model, q);
  const EstimateOptions chosen = detail::with_defaults(options, q.distribution());
  detail::require_whole_groups(chosen.samples, chosen.bound.k);
  detail::Session& session = context.session();
  session.begin("estimating", chosen.samples);
  return detail::run_vetted(session, model, q.distribution(), {chosen});
}

}  // namespace cuelbo
