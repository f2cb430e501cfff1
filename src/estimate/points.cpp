#include "estimate/points.hpp"

namespace cuelbo::detail {

PointValues evaluate_points(Session& session, const Model& model, std::span<const double> centre,
                            std::span<const double> deviations, bool gradient) {
  return evaluate_points(session, session.evaluator(model),
                         {.centre = centre, .gradient = gradient, .tuned = model.tuned()},
                         deviations);
}

PointValues evaluate_points(Session& session, Evaluator& evaluator, Evaluation evaluation,
                            std::span<const double> deviations, bool prior_alone) {
  const Index dim = size_of(evaluation.centre);
  const bool gradient = evaluation.gradient;
  Workspace& workspace = session.workspace();
  workspace.reset();
  Chunk chunk;
  chunk.draws = size_of(deviations) / dim;
  chunk.deviation = workspace.batch(dim, chunk.draws);
  workspace.put(chunk.deviation, dim, deviations);
  chunk.log_weights = workspace.zeros<double>(Workspace::stride_for(chunk.draws));
  if (gradient) {
    chunk.gradient = workspace.batch(dim, chunk.draws);
    chunk.tuned_gradient = workspace.batch(size_of(evaluation.tuned), chunk.draws);
  }
  if (prior_alone)
    chunk.log_likelihoods = workspace.zeros<double>(Workspace::stride_for(chunk.draws));
  evaluation.capacity = chunk.draws;
  evaluator.prepare(workspace, evaluation);
  {
    const Session::Busy busy(session);
    evaluator.evaluate(chunk);
  }
  session.advance(chunk.draws);
  std::vector<double> values = workspace.fetch(chunk.log_weights, chunk.draws);
  std::vector<double> likelihoods;
  if (prior_alone) {
    likelihoods = workspace.fetch(chunk.log_likelihoods, chunk.draws);
    for (std::size_t i = 0; const double own : likelihoods) {
      // Beside a huge likelihood, rounding would leave nothing of the prior.
      values[i] = std::abs(own) < 1e14 ? values[i] - own : -kernels::kInfinity;
      ++i;
    }
  }
  return {std::move(values),
          gradient ? workspace.fetch(chunk.gradient, dim, chunk.draws) : std::vector<double>(),
          std::move(likelihoods)};
}

}  // namespace cuelbo::detail
