#include "estimate/pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "cuelbo/error.hpp"
#include "estimate/plan.hpp"
#include "estimate/tally.hpp"

namespace cuelbo {
namespace detail {
namespace {

kernels::NoiseSource noise_source(Session& session, Index rows, const Request& request,
                                  const Plan& plan) {
  kernels::NoiseSource source{
      .seed = request.options.seed, .stream = request.stream, .group_size = plan.k};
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

/// Makes any chunk of a request's draws, with their log weights.
class DrawMaker {
 public:
  DrawMaker(Session& session, const Model& model, const Distribution& q, const Request& request)
      : workspace_(session.workspace()),
        noise_rows_(q.noise_rows()),
        plan_(make_plan(request.options, session.backend().chunk_draws(noise_rows_))),
        source_(noise_source(session, noise_rows_, request, plan_)),
        fixed_noise_(request.noise),
        evaluator_(session.evaluator(model)) {
    const bool gradient = request.options.gradient != Gradient::none;
    workspace_.reset();
    chunk_.noise = workspace_.batch(noise_rows_, plan_.capacity);
    chunk_.deviation = workspace_.batch(q.dim(), plan_.capacity);
    chunk_.log_weights = workspace_.per_draw(plan_.capacity);
    if (gradient) chunk_.gradient = workspace_.batch(q.dim(), plan_.capacity);
    evaluator_.prepare(workspace_, q.centre(), plan_.capacity, gradient);
    sampler_ = q.bind(workspace_, plan_.capacity, gradient);
  }

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] Sampler& sampler() const { return *sampler_; }

  /// The log weights go to `log_weights` if it is given.
  Chunk make(Index first, Index draws, bool gradient, double* log_weights = nullptr) {
    Chunk chunk = chunk_;
    chunk.draws = draws;
    if (log_weights != nullptr) chunk.log_weights = log_weights;
    if (!gradient) chunk.gradient = {};
    if (fixed_noise_.empty()) {
      workspace_.backend().run(
          kernels::DrawNoise{{draws, noise_rows_}, source_, first, chunk.noise});
    } else {
      workspace_.put(
          chunk.noise, noise_rows_,
          fixed_noise_.subspan(to_size(first * noise_rows_), to_size(draws * noise_rows_)));
    }
    sampler_->transform(chunk);
    evaluator_.evaluate(chunk);
    return chunk;
  }

 private:
  Workspace& workspace_;
  Index noise_rows_;
  Plan plan_;
  kernels::NoiseSource source_;
  std::span<const double> fixed_noise_;
  Evaluator& evaluator_;
  Chunk chunk_;
  std::unique_ptr<Sampler> sampler_;
};

}  // namespace

Estimate run_pipeline(Session& session, const Model& model, const Distribution& q,
                      const Request& request) {
  DrawMaker maker(session, model, q, request);
  const Plan& plan = maker.plan();
  Backend& backend = session.backend();
  Workspace& workspace = session.workspace();
  const bool gradient = request.options.gradient != Gradient::none;
  const bool grouped = plan.k > 1;
  // A group larger than a chunk is made twice: once for its weights, and again for its gradient.
  const bool one_pass = plan.span_groups * plan.k <= plan.capacity;
  double* weights = workspace.per_draw(plan.span_groups * plan.k);
  double* values = grouped ? workspace.per_draw(plan.span_groups) : weights;
  GroupTally tally(workspace, plan, request.options.sampling);

  for (Index index = 0; index < plan.spans(); ++index) {
    const kernels::Share span = plan.span(index);
    const Index first = span.first * plan.k;
    const Index draws = span.count * plan.k;
    Chunk chunk;
    for (Index done = 0; done < draws; done += plan.capacity) {
      chunk = maker.make(first + done, std::min(draws - done, plan.capacity), gradient && one_pass,
                         weights + done);
    }
    if (grouped) backend.run(kernels::WeighGroups{{span.count, plan.k}, weights, gradient, values});
    tally.add(values, span);
    for (Index done = 0; gradient && done < draws; done += plan.capacity) {
      if (!one_pass) chunk = maker.make(first + done, std::min(draws - done, plan.capacity), true);
      if (grouped) {
        backend.run(kernels::WeighGradient{{chunk.draws, q.dim()}, weights + done, chunk.gradient});
      }
      maker.sampler().accumulate(chunk);
    }
  }
  Estimate estimate = tally.result();
  if (gradient) estimate.gradient = maker.sampler().gradient(plan.groups);
  return estimate;
}

Estimate require_finite(Estimate estimate, Precision precision) {
  const bool value_is_finite =
      std::isfinite(estimate.value) && !std::isnan(estimate.standard_error);
  if (value_is_finite &&
      std::ranges::all_of(estimate.gradient, [](double g) { return std::isfinite(g); })) {
    return estimate;
  }
  throw Error(fmt::format(
      "the {} is not finite: the model's density overflows at some of q's draws; start from a "
      "narrower or fitted q, or standardise the predictors{}",
      value_is_finite ? "gradient" : "bound", precision == Precision::f32 ? ", or use f64" : ""));
}

void visit_draws(Session& session, const Model& model, const Distribution& q,
                 const Request& request, const std::function<void(const WeightedDraws&)>& use) {
  DrawMaker maker(session, model, q, request);
  const Plan& plan = maker.plan();
  for (Index first = 0; first < plan.samples(); first += plan.capacity) {
    const Chunk chunk = maker.make(first, std::min(plan.samples() - first, plan.capacity), false);
    use({session.workspace().fetch(chunk.deviation, q.dim(), chunk.draws),
         session.workspace().fetch(chunk.log_weights, chunk.draws)});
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

}  // namespace detail

Estimate estimate(Context& context, const Model& model, const Approximation& q,
                  const EstimateOptions& options) {
  if (q.dim() != model.dim()) {
    throw InputError(fmt::format("the approximation has {} dimensions, but {} has {}", q.dim(),
                                 model.info().call, model.dim()));
  }
  return detail::require_finite(
      detail::run_pipeline(context.session(), model, q.distribution(), {options}),
      context.precision());
}

}  // namespace cuelbo
