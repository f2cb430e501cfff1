// The evidence of a latent field: population Monte Carlo over its few unknowns.
#include "estimate/importance.hpp"
#include "infer/common/bounds.hpp"
#include "infer/evidence/importance.hpp"
#include "infer/evidence/methods.hpp"
#include "infer/evidence/population.hpp"

namespace cuelbo::detail {
namespace {

/// Weighs points by the field, and keeps the slack of each.
struct FieldWeights {
  FieldQ& field;
  Random& random;
  std::vector<double> slacks{};

  Vector operator()(const Matrix& points) {
    constexpr double kFarthest = 200;  // in logs, beyond which squares would leave a double's range
    Vector joints(points.cols());
    for (Index i = 0; i < points.cols(); ++i) {
      const bool possible = (points.col(i) - field.modes[0].mean).cwiseAbs().maxCoeff() < kFarthest;
      const double joint =
          possible ? field.draw_weight(points.col(i), random) : kernels::kNotANumber;
      joints[i] = std::isfinite(joint) ? joint : -kernels::kInfinity;
      slacks.push_back(std::isfinite(joint) ? field.slack() : 0);
    }
    return joints;
  }
};

/// The budget follows the cost of a draw, which is thousands of times that of a regression's.
Budget field_budget(FieldQ& field, const FitOptions& options) {
  Budget budget(field.cost(), options);
  budget.most = options.max_samples.value_or(
      static_cast<Index>(std::clamp(1e10 / field.cost(), 0x1p9, 0x1p16)));
  budget.first = budget.quick(std::min<Index>(budget.most, 4096));
  budget.most_in_doubt = options.max_samples.value_or(4 * budget.most);
  return budget;
}

/// `of_q` are the log weights against the proposal's normals alone, at draws of those.
Bounds bounds_of(const std::vector<double>& of_q, const std::vector<double>& log_weights,
                 const FitOptions& options) {
  const Index k = std::min(options.k, size_of(log_weights) / kLeastGroups);
  const Estimate weighted = bound_of_weights(log_weights, k);
  Bounds bounds;
  // q can reach where rounding leaves the field no density.
  bounds.set_elbo(as_vector(of_q).allFinite() ? bound_of_weights(of_q, 1) : weighted);
  if (k > 1) bounds.iw_bound = weighted;
  bounds.k = k;
  return bounds;
}

std::optional<Integral> integrate_field(const Job& job, Fitted& fitted) {
  constexpr int kMostRounds = 6;
  auto* offer = dynamic_cast<FieldQ*>(fitted.latents.get());
  if (offer == nullptr) return {};
  FieldQ& field = *offer;
  const Vector& mode = field.modes[0].mean;
  DefensiveMixture proposal(field.modes, field.prior_reach());
  Random random(job.options.seed, Purpose::evidence);
  // The posterior reaches beyond its mode, where the field may need a finer level.
  for (int rounds = kMostRounds;; rounds = 1, field.use_level(field.level() + 1)) {
    field.anchor(mode);
    const Budget own = field_budget(field, job.options);
    FieldWeights pilot{.field = field, .random = random};
    const Vector weights = adapt_to_pilots(
        proposal, std::ref(pilot), std::clamp<Index>(own.most / 10, 96, 1024), rounds, random);
    const double slack = weights.dot(as_vector(pilot.slacks));
    // A finer level means fewer draws, so it is not worth a gain that their error would hide.
    const double hidden = std::min(1 / std::sqrt(own.most), kHarmlessSlack / 2);
    if (slack <= std::max(hidden, kSmallSlack) || field.level() == field.top_level()) break;
  }

  const Budget budget = field_budget(field, job.options).within(job.session, 0.8);
  FieldWeights weigh{.field = field, .random = random};
  std::vector<double> log_weights;
  std::vector<double> of_q;
  const Vector origin = field.constrain(mode);
  Integral integral;
  integral.posterior =
      Posterior(field.reported(), origin, Vector::Ones(origin.size()), job.options.seed);
  integral.evidence = sample_in_rounds(budget, budget.first, log_weights, [&](Index count) {
    std::vector<Index> places;
    Matrix points = proposal.draw(count, random, &places);
    const Vector joints = weigh(points);
    const Vector against_q = joints - proposal.log_q(points);
    for (const Index place : places) of_q.push_back(against_q[place]);
    const std::vector<double> own = flatten(joints - proposal.log_density(points));
    log_weights.insert(log_weights.end(), own.begin(), own.end());
    for (auto z : points.colwise()) z = field.constrain(z) - origin;
    integral.posterior.add(std::move(points), own);
  });
  fitted.bounds = bounds_of(of_q, log_weights, job.options);
  integral.slack = normalise_logs(as_vector(log_weights)).dot(as_vector(weigh.slacks));
  return integral;
}

}  // namespace

const EvidenceMethod kPopulationSampling{
    .name = Evidence::Method::importance, .integrate = integrate_field, .makes_bounds = true};

}  // namespace cuelbo::detail
