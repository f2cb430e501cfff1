// Population Monte Carlo for the few unknowns of a latent field: a mixture about their modes adapts
// to pilot draws, and is then the proposal.
#include "estimate/importance.hpp"
#include "infer/common/bounds.hpp"
#include "infer/evidence/defensive_mixture.hpp"
#include "infer/evidence/importance.hpp"
#include "infer/evidence/methods.hpp"

namespace cuelbo::detail {
namespace {

struct Population {
  Matrix points;
  std::vector<double> log_joints{};
  std::vector<double> slacks{};
  std::vector<Index> of_q{};  ///< The places of those that came from the proposal's normals.

  [[nodiscard]] Index count() const { return points.cols(); }

  void add(Index more, const DefensiveMixture& proposal, FieldQ& field, Random& random) {
    constexpr double kFarthest = 200;  // in logs, beyond which squares would leave a double's range
    points.conservativeResize(field.modes[0].mean.size(), count() + more);
    for (Index i = count() - more; i < count(); ++i) {
      const DefensiveMixture::Draw draw = proposal.draw(random);
      points.col(i) = draw.z;
      if (draw.of_q) of_q.push_back(i);
      const bool possible = (draw.z - points.col(0)).cwiseAbs().maxCoeff() < kFarthest;
      const double log_joint = possible ? field.draw_weight(draw.z, random) : kernels::kNotANumber;
      log_joints.push_back(std::isfinite(log_joint) ? log_joint : -kernels::kInfinity);
      slacks.push_back(std::isfinite(log_joint) ? field.slack() : 0);
    }
  }
};

Vector normalised(const Vector& log_weights) {
  return (log_weights.array() - log_sum_exp(log_weights)).unaryExpr([](double l) {
    return std::exp(l);
  });
}

/// The budget follows the cost of a draw, which is thousands of times that of a regression's.
Budget field_budget(FieldQ& field, const FitOptions& options) {
  Budget budget(field.cost(), options);
  budget.most = options.max_samples.value_or(
      static_cast<Index>(std::clamp(1e10 / field.cost(), 0x1p9, 0x1p16)));
  budget.first = budget.quick(std::min<Index>(budget.most, 4096));
  budget.most_in_doubt = options.max_samples.value_or(4 * budget.most);
  return budget;
}

/// Rounds of pilot draws, each weighted against the mean of all the rounds' proposals. Returns the
/// slack that they show.
double adapt_to_pilots(DefensiveMixture& proposal, FieldQ& field, const Budget& budget,
                       int most_rounds, Random& random) {
  constexpr double kGoodEfficiency = 0.65;
  const Index each = std::clamp<Index>(budget.most / 10, 96, 1024);
  Population pilot;
  std::vector<DefensiveMixture> used;
  for (int round = 1;; ++round) {
    pilot.add(each, used.emplace_back(proposal), field, random);
    Matrix densities(round, pilot.count());
    for (Index i = 0; const DefensiveMixture& own : used)
      densities.row(i++) = own.log_density(pilot.points);
    const Vector log_weights = Vector::NullaryExpr(pilot.count(), [&](Index i) {
      return pilot.log_joints[to_size(i)] - log_sum_exp(densities.col(i));
    });
    if (!std::isfinite(log_weights.maxCoeff())) return 0;
    proposal = proposal.adapted(pilot.points, log_weights);
    const Vector weights = normalised(log_weights);
    if (round == most_rounds ||
        kGoodEfficiency * static_cast<double>(pilot.count()) * weights.squaredNorm() < 1)
      return weights.dot(as_vector(pilot.slacks));
  }
}

Bounds bounds_of(const Population& draws, const DefensiveMixture& proposal,
                 std::span<const double> log_weights, const FitOptions& options) {
  const Vector of_q = as_vector(draws.log_joints)(draws.of_q) -
                      proposal.log_q(draws.points(Eigen::all, draws.of_q));
  const Index k = std::min(options.k, draws.count() / kLeastGroups);
  const Estimate weighted = bound_of_weights(log_weights, k);
  Bounds bounds;
  // q can reach where rounding leaves the field no density.
  bounds.set_elbo(of_q.allFinite() ? bound_of_weights(flatten(of_q), 1) : weighted);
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
    const double slack = adapt_to_pilots(proposal, field, own, rounds, random);
    // A finer level means fewer draws, so it is not worth a gain that their error would hide.
    const double hidden = std::min(1 / std::sqrt(own.most), kHarmlessSlack / 2);
    if (slack <= std::max(hidden, kSmallSlack) || field.level() == field.top_level()) break;
  }

  const Budget budget = field_budget(field, job.options);
  Population draws;
  std::vector<double> log_weights;
  Integral integral;
  integral.evidence = sample_in_rounds(budget, budget.first, log_weights, [&](Index count) {
    draws.add(count, proposal, field, random);
    log_weights = flatten(as_vector(draws.log_joints) - proposal.log_density(draws.points));
  });
  fitted.bounds = bounds_of(draws, proposal, log_weights, job.options);
  integral.slack = normalised(as_vector(log_weights)).dot(as_vector(draws.slacks));

  const Vector origin = field.constrain(mode);
  integral.posterior =
      Posterior(field.reported(), origin, Vector::Ones(origin.size()), job.options.seed);
  for (auto z : draws.points.colwise()) z = field.constrain(z) - origin;
  integral.posterior.add(std::move(draws.points), log_weights);
  return integral;
}

}  // namespace

const EvidenceMethod kPopulationSampling{.name = Evidence::Method::importance,
                                         .integrate = integrate_field};

}  // namespace cuelbo::detail
