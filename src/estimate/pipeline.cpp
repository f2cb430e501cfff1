#include "estimate/pipeline.hpp"

#include <algorithm>

#include "estimate/linear_control.hpp"
#include "estimate/minibatch.hpp"
#include "estimate/side_figures.hpp"
#include "estimate/tally.hpp"

namespace cuelbo::detail {
namespace {

/// Whether q makes a discrete choice, which needs score coefficients under every estimator.
bool chooses(const Distribution& q) { return q.traits().base == BaseForm::mixture; }

/// The stage that weighs a span's groups, with room for what it writes.
kernels::WeighGroups prepare_weighing(Workspace& workspace, const Plan& plan, const Recipe& recipe,
                                      const Distribution& q, double* log_weights) {
  kernels::WeighGroups weigh = recipe.weigh;
  const Index draws = plan.span_groups * plan.k;
  weigh.width = weigh.run_stride = plan.k;
  weigh.log_weights = log_weights;
  weigh.values = workspace.per_draw(plan.span_groups);
  if (!recipe.gradient()) return weigh;
  if (!recipe.has_path() || chooses(q)) weigh.out.score = workspace.per_draw(draws);
  if (weigh.objective == kernels::Objective::thermodynamic) {
    weigh.out.path = workspace.per_draw(draws);
  } else if (recipe.has_path() && plan.k > 1) {
    weigh.out.path = log_weights;
  }
  return weigh;
}

kernels::Coefficients from_draw(kernels::Coefficients all, Index draw) {
  return {all.path == nullptr ? nullptr : all.path + draw,
          all.score == nullptr ? nullptr : all.score + draw};
}

Estimate run_once(Session& session, const Model& model, const Distribution& q,
                  const Request& request) {
  const Recipe recipe = make_recipe(request.options, *model.target(), q);
  std::optional<LinearControl> control;
  if (recipe.options.gradient == Gradient::linearised) control.emplace(session, model, q, request);

  DrawMaker maker(session, model, q, request, recipe);
  const Plan& plan = maker.plan();
  Workspace& workspace = session.workspace();
  // A group larger than a chunk is made twice: once for its weights, and again for its gradient.
  const bool one_pass = plan.span_groups * plan.k <= plan.capacity;
  double* weights = workspace.per_draw(plan.span_groups * plan.k);
  kernels::WeighGroups weigh = prepare_weighing(workspace, plan, recipe, q, weights);
  weigh.baseline = request.baseline.value_or(0) / recipe.multiplier;
  const bool weighs = plan.k > 1 || weigh.out.score != nullptr || weigh.out.path != nullptr;
  GroupTally tally(workspace, plan, recipe.options.sampling);
  SideFigures side(workspace, plan, recipe);
  if (control) control->start(workspace, plan.capacity);

  for (Index index = 0; index < plan.spans(); ++index) {
    const kernels::Share span = plan.span(index);
    const Index first = span.first * plan.k;
    const Index draws = span.count * plan.k;
    const auto size_at = [&](Index done) { return std::min(draws - done, plan.capacity); };
    Chunk chunk;
    for (Index done = 0; done < draws; done += plan.capacity) {
      chunk = maker.make(first + done, size_at(done), recipe.has_path() && one_pass, weights + done,
                         side.log_likelihoods(done));
    }
    side.add(weights, span);
    weigh.items = span.count;
    if (weighs) session.backend().run(weigh);
    tally.add(weighs ? weigh.values : weights, span);
    side.add_values(weighs ? weigh.values : weights, span);
    for (Index done = 0; recipe.gradient() && done < draws; done += plan.capacity) {
      if (!one_pass) chunk = maker.make(first + done, size_at(done), recipe.has_path());
      maker.sampler().accumulate(chunk, from_draw(weigh.out, done));
      if (control) control->add(chunk);
    }
  }

  Estimate estimate = tally.result();
  estimate.meaning = recipe.meaning;
  side.finish(estimate);
  if (recipe.gradient()) estimate.gradient = maker.sampler().gradient(plan.groups);
  const double per_draw = 1 / static_cast<double>(plan.samples());
  if (control) add_dense_gradient(q, control->excess(plan.samples()), -per_draw, estimate.gradient);
  if (recipe.options.gradient == Gradient::local) {
    add_dense_gradient(q, maker.evaluator().local_gradient(), per_draw, estimate.gradient);
  }
  estimate.value *= recipe.multiplier;
  estimate.standard_error *= recipe.multiplier;
  for (double& slope : estimate.gradient) slope *= recipe.multiplier;
  return estimate;
}

/// The bound from a few other draws.
double pilot_baseline(Session& session, const Model& model, const Distribution& q,
                      const Request& request) {
  constexpr Index kGroups = 32;
  const Bound& bound = request.options.bound;
  const Index samples = std::min(kGroups * bound.k, std::max(request.options.samples, kGroups));
  Request pilot{{bound, Gradient::none, samples, request.side_bits(kBaselineSeed)}};
  pilot.rows = request.rows;
  return run_once(session, model, q, pilot).value;
}

}  // namespace

Estimate run_pipeline(Session& session, const Model& model, const Distribution& q,
                      const Request& request) {
  const Recipe recipe = make_recipe(request.options, *model.target(), q);
  const bool needs_baseline = chooses(q) && recipe.has_path() && !request.baseline &&
                              recipe.weigh.score_rule == kernels::Rule::score;
  const auto run = [&](Request own) {
    if (needs_baseline) own.baseline = pilot_baseline(session, model, q, own);
    return run_once(session, model, q, own);
  };
  if (request.options.batch_rows == 0) return run(request);
  return average_minibatches(static_cast<Index>(model.info().observations.rows), request, run);
}

}  // namespace cuelbo::detail
