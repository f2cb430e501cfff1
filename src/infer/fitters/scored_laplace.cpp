// Laplace's approximation at each mode of a latent field's few unknowns, climbed by their slopes.
#include <Eigen/Eigenvalues>
#include <algorithm>

#include "infer/common/bounds.hpp"
#include "infer/fitters/descend.hpp"
#include "infer/fitters/fitters.hpp"
#include "infer/fitters/mode_normals.hpp"

namespace cuelbo::detail {
namespace {

struct Ascent {
  FoundMode best;
  Convergence convergence{};
};

/// The values and the slopes are approximations that need not agree exactly, so it also ends when
/// several points in a row gain nothing.
Ascent ascend_scores(const Job& job, ScoredField& field, const Vector& start) {
  constexpr int kMostIdle = 6;
  constexpr double kLongestMove = 3;
  constexpr double kSmallSlope = 0.02;
  const Vector units = field.units();
  Ascent ascent{{start, -kernels::kInfinity}};
  std::vector<double>& trace = ascent.convergence.trace;
  for (double before = kernels::kNotANumber; !(ascent.best.value - before < 0.05);) {
    before = ascent.best.value;
    const Vector origin = ascent.best.z;
    int idle = 0;
    bool is_level = false;
    const auto loss = [&](const Vector& move, Vector& gradient) -> std::optional<double> {
      if (idle == kMostIdle || is_level) return {};
      if (size_of(trace) > job.options.max_iterations.value_or(300)) {
        ascent.convergence.stop = Stop::iteration_limit;
        return {};
      }
      const Vector z = origin + units.cwiseProduct(move);
      gradient.setZero(z.size());
      if ((z - ascent.best.z).cwiseAbs().maxCoeff() > kLongestMove) return 1e300;
      const ScoredField::Score score = field.score(z);
      job.session.advance(1);
      ++idle;
      if (!std::isfinite(score.value) || !score.slopes.allFinite()) return 1e300;
      gradient = -units.cwiseProduct(score.slopes);
      if (score.value > ascent.best.value) {
        if (score.value > ascent.best.value + 1e-3) idle = 0;
        ascent.best = {z, score.value};
        trace.push_back(score.value);
        is_level = gradient.norm() < kSmallSlope;
      }
      return -score.value;
    };
    descend(loss, origin.size(), 40, 0);
    if (is_level || trace.empty()) break;
  }
  ascent.convergence.iterations = static_cast<int>(trace.size()) - 1;
  return ascent;
}

/// A step far below the posterior's sd would show the slopes' own errors, and one far above it
/// would miss a ridge. So the steps are taken again along the axes that they find, until those
/// suit.
Matrix curvature_by_slopes(const Job& job, ScoredField& field, const Vector& z) {
  constexpr int kMostRounds = 5;
  constexpr double kStep = 0.5;
  const Vector slopes = field.score(z).slopes;
  Matrix axes = field.units().asDiagonal();
  Matrix inverse = field.units().cwiseInverse().asDiagonal();
  for (int round = 1;; ++round) {
    Matrix along = Matrix::Identity(z.size(), z.size());
    for (Index j = 0; j < z.size() && slopes.size() > 0; ++j) {
      const ScoredField::Score moved = field.score(z + kStep * axes.col(j));
      job.session.advance(1);
      if (std::isfinite(moved.value))
        along.col(j) = axes.transpose() * (slopes - moved.slopes) / kStep;
    }
    along = (along + along.transpose()).eval() / 2;
    const Eigen::SelfAdjointEigenSolver<Matrix> found(along);
    axes *= found.eigenvectors();
    const Eigen::ArrayXd longest = 2 * axes.colwise().norm().cwiseInverse();
    const Vector stretches = found.eigenvalues().array().abs().rsqrt().min(6).min(longest);
    if (round == kMostRounds || (stretches.minCoeff() > 0.3 && stretches.maxCoeff() < 3))
      return inverse.transpose() * along * inverse;
    axes *= stretches.asDiagonal();
    inverse = stretches.cwiseInverse().asDiagonal() * (found.eigenvectors().transpose() * inverse);
  }
}

Fitted fit_scored_modes(const Job& job) {
  const std::shared_ptr<ScoredField> field =
      job.model.target()->offers<LatentField<ScoredField>>()->field(job);
  std::vector<Ascent> ascents;
  for (const Vector& start : field->starts()) ascents.push_back(ascend_scores(job, *field, start));
  std::ranges::stable_sort(ascents, std::greater(),
                           [](const Ascent& own) { return own.best.value; });
  require_finite(ascents[0].best.value, "the log density");
  std::vector<FoundMode> modes;
  for (const Ascent& own : ascents) {
    if (own.best.value >= ascents[0].best.value - kNegligibleNats) modes.push_back(own.best);
  }
  field->modes =
      normals_at(modes, [&](const Vector& z) { return curvature_by_slopes(job, *field, z); });
  return {.convergence = ascents[0].convergence, .latents = field};
}

}  // namespace

constexpr Fitter kScoredLaplace{
    .applies = target_offers<LatentField<ScoredField>>,
    .check = [](const Model& model, const FitOptions& options) { take_options(model, options); },
    .fit = fit_scored_modes};

}  // namespace cuelbo::detail
