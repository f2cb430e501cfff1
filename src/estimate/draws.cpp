#include "estimate/draws.hpp"

#include <algorithm>
#include <bit>

namespace cuelbo::detail {
namespace {

kernels::NoiseSource noise_source(Session& session, Index rows, const Request& request,
                                  const Plan& plan) {
  kernels::NoiseSource source{.seed = request.options.seed,
                              .stream = request.stream,
                              .group_size = plan.k,
                              .round = request.round};
  if (request.options.sampling == Sampling::antithetic)
    source.kind = kernels::NoiseKind::antithetic;
  if (request.options.sampling == Sampling::rqmc) {
    source.kind = kernels::NoiseKind::sobol;
    source.points = plan.unit_groups;
    source.point_bits = static_cast<int>(std::bit_width(to_size(source.points - 1)));
    source.directions = session.sobol_directions(rows);
  }
  return source;
}

}  // namespace

std::uint64_t Request::side_bits(SideUse use, std::uint32_t index) const {
  // No draw has this high address word.
  const auto bits = kernels::philox<std::uint32_t>({{use, index, ~0U, stream}}, options.seed);
  return std::uint64_t{bits.word[0]} << 32 | bits.word[1];
}

DrawMaker::DrawMaker(Session& session, const Model& model, const Distribution& q,
                     const Request& request, const Recipe& recipe)
    : session_(session),
      workspace_(session.workspace()),
      first_draw_(request.first_draw),
      noise_rows_(q.noise_rows()),
      plan_(make_plan(recipe.options, session.backend().chunk_draws(q.working_rows()))),
      source_(noise_source(session, noise_rows_, request, plan_)),
      fixed_noise_(request.noise),
      evaluator_(session.evaluator(model)) {
  workspace_.reset();
  chunk_.noise = workspace_.batch(noise_rows_, plan_.capacity);
  chunk_.deviation = workspace_.batch(q.dim(), plan_.capacity);
  chunk_.log_weights = workspace_.per_draw(plan_.capacity);
  if (recipe.gradient()) chunk_.gradient = workspace_.batch(q.dim(), plan_.capacity);

  if (recipe.tuned > 0) chunk_.tuned_gradient = workspace_.batch(recipe.tuned, plan_.capacity);

  Evaluation evaluation{q.centre(), plan_.capacity, recipe.differentiates_model(),
                        recipe.likelihood_weight, request.rows};
  evaluation.tuned = request.tuned.empty() ? model.tuned() : request.tuned;
  std::vector<double> scale;
  if (recipe.options.gradient == Gradient::local) {
    scale = dense_scale(q);
    evaluation.local_scale = scale;
    if (source_.kind == kernels::NoiseKind::antithetic) evaluation.local_noise.kind = source_.kind;
    evaluation.local_noise.seed = request.side_bits(kLocalNoise);
  }
  evaluator_.prepare(workspace_, evaluation);
  sampler_ =
      bind_sampler(q, workspace_,
                   {plan_.capacity, recipe.gradient(), recipe.rule, recipe.options.exact_entropy,
                    recipe.relaxed() ? recipe.options.temperature : 0});
}

Chunk DrawMaker::make(Index first, Index draws, bool differentiate, double* log_weights,
                      double* log_likelihoods) {
  Chunk chunk = chunk_;
  chunk.first = first_draw_ + first;
  chunk.draws = draws;
  chunk.log_likelihoods = log_likelihoods;
  if (log_weights != nullptr) chunk.log_weights = log_weights;
  if (!differentiate) chunk.gradient = {};
  if (fixed_noise_.empty()) {
    workspace_.backend().run(
        kernels::DrawNoise{{draws, noise_rows_}, source_, chunk.first, chunk.noise});
  } else {
    workspace_.put(
        chunk.noise, noise_rows_,
        fixed_noise_.subspan(to_size(first * noise_rows_), to_size(draws * noise_rows_)));
  }
  sampler_->transform(chunk);
  {
    const Session::Busy busy(session_);
    evaluator_.evaluate(chunk);
  }
  session_.advance(draws);
  chunk.gradient = chunk_.gradient;
  return chunk;
}

void visit_draws(Session& session, const Model& model, const Distribution& q,
                 const Request& request, const std::function<void(WeightedDraws&)>& use) {
  const Backend::Range range(session.backend(), "cuelbo draws");
  const Recipe recipe = make_recipe(request.options, *model.target(), q);
  DrawMaker maker(session, model, q, request, recipe);
  const Plan& plan = maker.plan();
  const Workspace& workspace = session.workspace();
  for (Index first = 0; first < plan.samples(); first += plan.capacity) {
    const bool differentiate = recipe.differentiates_model();
    const Chunk c =
        maker.make(first, std::min(plan.samples() - first, plan.capacity), differentiate);
    const auto fetch = [&](const kernels::Batch& batch, Index rows) {
      return rows > 0 ? workspace.fetch(batch, rows, c.draws) : std::vector<double>();
    };
    WeightedDraws fetched{fetch(c.deviation, q.dim()), workspace.fetch(c.log_weights, c.draws),
                          fetch(c.gradient, differentiate ? q.dim() : 0),
                          fetch(c.tuned_gradient, recipe.tuned)};
    use(fetched);
  }
}

std::vector<double> draw_noise(Session& session, Index rows, const Request& request) {
  const Plan plan = make_plan(request.options, session.backend().chunk_draws(rows));
  const kernels::NoiseSource source = noise_source(session, rows, request, plan);
  Workspace& workspace = session.workspace();
  workspace.reset();
  const kernels::Batch batch = workspace.batch(rows, plan.capacity);
  std::vector<double> noise;
  for (Index first = 0; first < plan.samples(); first += plan.capacity) {
    const Index draws = std::min(plan.samples() - first, plan.capacity);
    session.backend().run(kernels::DrawNoise{{draws, rows}, source, first, batch});
    const std::vector<double> part = workspace.fetch(batch, rows, draws);
    noise.insert(noise.end(), part.begin(), part.end());
  }
  return noise;
}

}  // namespace cuelbo::detail
