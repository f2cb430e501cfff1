// The best normal in the ELBO's sense is narrower than the posterior, and much so when that is
// skewed. Importance sampling needs the opposite: the posterior's moments, and heavier tails.
#include "infer/evidence/student_proposal.hpp"

#include <Eigen/Cholesky>
#include <array>

#include "estimate/faults.hpp"

namespace cuelbo::detail {
namespace {

using Array = Eigen::ArrayXd;

constexpr int kMaxRounds = 16;
/// Pilots have tails heavy enough to see what the final proposal might miss.
constexpr Index kPilotDegrees = 8;
constexpr Index kMostDegrees = 32;
/// Up to this dimension, this many draws can tell that the start needs no adapting.
constexpr Index kMostQuickDim = 16;
constexpr Index kQuickDraws = 1024;

/// Draws from a t, whitened by its location and scale.
struct Pilot {
  Matrix draws;
  Array log_weights;  ///< The largest is 0.
};

Pilot draw_pilot(Session& session, const Model& model, const Normal& shape,
                 const Request& request) {
  Pilot pilot{Matrix(shape.dim(), request.options.samples), Array(request.options.samples)};
  Index done = 0;
  visit_draws(session, model, shape.convert(Family::student, kPilotDegrees), request,
              [&](const WeightedDraws& chunk) {
                const Index count = size_of(chunk.log_weights);
                pilot.draws.middleCols(done, count) = as_columns(chunk.deviations, shape.dim());
                pilot.log_weights.segment(done, count) = as_vector(chunk.log_weights);
                done += count;
              });
  shape.lower().solveInPlace(pilot.draws);
  // The final draws meet the same faults, and report them.
  silence_faults({pilot.log_weights.data(), to_size(done)});
  pilot.log_weights -= pilot.log_weights.maxCoeff();
  return pilot;
}

double effective_size(const Array& weights) {
  return weights.sum() * weights.sum() / weights.square().sum();
}

/// Weights that sum to 1, raised to a power if too few draws would count otherwise.
Array tempered_weights(const Array& log_weights, double least_size) {
  Array weights = log_weights.exp();
  for (int step = 1; step < 60 && effective_size(weights) < least_size; ++step) {
    weights = (std::pow(0.8, step) * log_weights).exp();
  }
  return weights / weights.sum();
}

/// How much of an estimated change to believe, given its squared size and its sampling noise's
/// (James and Stein). A posterior that is already matched is then left alone.
double credible_share(double change, double noise) {
  return change > noise ? 1 - noise / change : 0;
}

/// The posterior's weighted moments, in the pilot's whitened coordinates.
Normal weighted_moments(const Pilot& pilot) {
  const Index dim = pilot.draws.rows();
  const auto count = static_cast<double>(pilot.draws.cols());
  const Array w = tempered_weights(pilot.log_weights,
                                   std::min(count / 8, 10.0 * static_cast<double>(dim) + 50));
  const Vector mean = pilot.draws * w.matrix();
  const Matrix scaled = (pilot.draws.colwise() - mean) * w.sqrt().matrix().asDiagonal();
  const Array weighted_lengths = scaled.colwise().squaredNorm().transpose();
  const Matrix identity = Matrix::Identity(dim, dim);
  const Matrix change = scaled * scaled.transpose() - identity;

  const double mean_share = credible_share(mean.squaredNorm(), (w * weighted_lengths).sum());
  const double share = credible_share(change.squaredNorm(), weighted_lengths.square().sum());
  // A little of the old scale stays, which keeps the new one positive definite.
  return {mean_share * mean, (identity + std::min(share, 0.95) * change).llt().matrixL()};
}

Array log_t_density(const Array& squared_lengths, Index dim, Index degrees) {
  const auto nu = static_cast<double>(degrees);
  return -0.5 * (nu + static_cast<double>(dim)) * (squared_lengths / nu).log1p() -
         base_log_normaliser(dim, degrees);
}

/// Whether the lightest t, on the pilot's own location and scale, would have nearly equal weights.
bool is_nearly_normal(const Pilot& pilot) {
  const Index dim = pilot.draws.rows();
  const Array lengths = pilot.draws.colwise().squaredNorm().transpose();
  const Array log_ratios =
      log_t_density(lengths, dim, kPilotDegrees) - log_t_density(lengths, dim, kMostDegrees);
  const Array weights = pilot.log_weights.exp();
  return weights.mean() * weights.mean() >
         kNearlyEqual * (weights.square() * log_ratios.exp()).mean();
}

struct Tails {
  Index degrees = kPilotDegrees;
  double stretch = 1;
};

/// The degrees of freedom and scale whose weights have the least second moment, as the pilot
/// estimates it. `moved` is the new location and scale, in the pilot's coordinates.
Tails choose_tails(const Pilot& pilot, const Normal& moved, Index most_degrees) {
  const Index dim = moved.dim();
  const Array numerator =
      2 * pilot.log_weights +
      log_t_density(pilot.draws.colwise().squaredNorm().transpose(), dim, kPilotDegrees);
  const Array lengths =
      moved.lower().solve(pilot.draws.colwise() - moved.mean).colwise().squaredNorm().transpose();
  Tails best;
  double least = kernels::kInfinity;
  for (Index degrees = 4; degrees <= most_degrees; degrees *= 2) {
    for (const double stretch : {0.9, 0.95, 1.0, 1.1}) {
      const Array terms = numerator - log_t_density(lengths / (stretch * stretch), dim, degrees);
      const double log_moment = std::log((terms - terms.maxCoeff()).exp().sum()) +
                                terms.maxCoeff() + static_cast<double>(dim) * std::log(stretch);
      if (log_moment < least) {
        least = log_moment;
        best = {degrees, stretch};
      }
    }
  }
  return best;
}

}  // namespace

Distribution adapt_proposal(Session& session, const Model& model, Normal start,
                            const Budget& budget, std::uint64_t seed) {
  Normal shape = std::move(start);
  const Index dim = shape.dim();
  const Index most_draws = std::min(budget.most / 8, (Index{1} << 22) / dim);
  Index draws = budget.quick(4096);
  if (dim <= kMostQuickDim) {
    const Pilot quick = draw_pilot(
        session, model, shape,
        {{.gradient = Gradient::none, .samples = budget.quick(kQuickDraws), .seed = seed},
         stream_for(Purpose::adapt, kMaxRounds)});
    if (is_nearly_normal(quick)) return shape.convert(Family::student, kMostDegrees);
  }
  Index spent = 0;
  double last_efficiency = 0;
  for (int round = 0;; ++round) {
    const Pilot pilot = draw_pilot(session, model, shape,
                                   {{.gradient = Gradient::none, .samples = draws, .seed = seed},
                                    stream_for(Purpose::adapt, round)});
    // No draw had any weight.
    if (pilot.log_weights.hasNaN()) return shape.convert(Family::student, kPilotDegrees);
    const Normal moved = weighted_moments(pilot);
    shape = {shape.mean + shape.factor * moved.mean, shape.lower() * moved.factor};

    spent += draws;
    const double size = effective_size(pilot.log_weights.exp());
    const double efficiency = size / static_cast<double>(draws);
    // Estimating the covariance from this many draws costs about 0.03 nat of the proposal's fit.
    const bool well_estimated = size > static_cast<double>(8 * dim * dim + 1000);
    const bool settled = well_estimated && efficiency < 1.2 * last_efficiency;
    const bool good = efficiency > 0.4;
    if (good || settled || round + 1 == kMaxRounds || spent > budget.most / 2) {
      const Tails tails = choose_tails(pilot, moved, good ? kMostDegrees : kMostDegrees / 2);
      shape.factor *= tails.stretch;
      return shape.convert(Family::student, tails.degrees);
    }
    if (!well_estimated && 2 * draws <= most_draws) draws *= 2;
    last_efficiency = efficiency;
  }
}

}  // namespace cuelbo::detail
