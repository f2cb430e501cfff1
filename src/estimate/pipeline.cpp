#include "estimate/pipeline.hpp"

#include <algorithm>

#include "estimate/enumeration.hpp"
#include "estimate/faults.hpp"
#include "estimate/minibatch.hpp"
#include "estimate/pass.hpp"

namespace cuelbo::detail {
namespace {

Estimate run_passes(Session& session, const Model& model, const Distribution& q,
                    const Request& request, bool vet) {
  if (request.options.gradient == Gradient::exact) {
    make_recipe(request.options, *model.target(), q);
    return Enumeration(session, model, q).elbo(q);
  }
  const auto run = [&](Request own) {
    const Backend::Range range(session.backend(), "cuelbo pass", /*holds=*/true);
    own.baseline = pilot_baseline(session, model, q, own);
    Estimate estimate = Pass(session, model, q, own).result();
    if (own.options.bound.kind == Bound::Kind::piwae && !estimate.tuned_gradient.empty()) {
      Request pooled = own;
      pooled.options = {Bound::importance_weighted(estimate.samples), Gradient::reparam,
                        estimate.samples, own.options.seed};
      estimate.tuned_gradient = Pass(session, model, q, pooled).result().tuned_gradient;
    }
    if (!vet || is_finite(estimate)) return estimate;
    explain_non_finite(session, model, q, own, estimate);
    return vanished(estimate.samples, estimate.meaning);
  };
  if (request.options.batch_rows == 0) return run(request);
  make_recipe(request.options, *model.target(), q);  // refuses bad counts before they are used
  return average_minibatches(model.target()->abilities().rows, request, run);
}

}  // namespace

std::optional<double> pilot_baseline(Session& session, const Model& model, const Distribution& q,
                                     const Request& request) {
  if (request.baseline || !chooses(q)) return request.baseline;
  const Recipe recipe = make_recipe(request.options, *model.target(), q);
  if (!recipe.has_path() || recipe.weigh.score_rule != kernels::Rule::score) return {};
  constexpr Index kGroups = 32;
  const Bound& bound = request.options.bound;
  const Index samples = std::min(kGroups * bound.k, std::max(request.options.samples, kGroups));
  Request pilot{{bound, Gradient::none, samples, request.side_bits(kBaselineSeed)}};
  pilot.rows = request.rows;
  pilot.tuned = request.tuned;
  const double value = Pass(session, model, q, pilot).result().value;
  return std::isfinite(value) ? value : 0;
}

Estimate run_pipeline(Session& session, const Model& model, const Distribution& q,
                      const Request& request) {
  return run_passes(session, model, q, request, false);
}

Estimate run_vetted(Session& session, const Model& model, const Distribution& q,
                    const Request& request) {
  return run_passes(session, model, q, request, true);
}

}  // namespace cuelbo::detail
