#include "models/gp/hyper_integral.hpp"

#include <numeric>

#include "estimate/importance.hpp"
#include "infer/report.hpp"

namespace cuelbo::detail {
namespace {

struct HyperDraws {
  Matrix points;
  std::vector<double> log_joints{};
  std::vector<double> slacks{};
  std::vector<Index> of_q{};  ///< The places of those that came from the proposal's normals.

  [[nodiscard]] Index count() const { return points.cols(); }

  void add(Index more, const HyperProposal& proposal, Process& process, const HyperSpace& space,
           Random& random) {
    constexpr double kFarthest = 200;  // in logs, beyond which squares would leave a double's range
    points.conservativeResize(space.dim(), count() + more);
    for (Index i = count() - more; i < count(); ++i) {
      const HyperProposal::Draw draw = proposal.draw(random);
      points.col(i) = draw.z;
      if (draw.of_q) of_q.push_back(i);
      const double log_prior = space.log_prior(draw.z);
      const bool possible =
          std::isfinite(log_prior) && (draw.z - points.col(0)).cwiseAbs().maxCoeff() < kFarthest;
      const double log_joint = possible ? log_prior + process.draw_weight(space.at(draw.z), random)
                                        : kernels::kNotANumber;
      log_joints.push_back(std::isfinite(log_joint) ? log_joint : -kernels::kInfinity);
      slacks.push_back(std::isfinite(log_joint) ? process.slack() : 0);
    }
  }
};

Vector normalised(const Vector& log_weights) {
  return (log_weights.array() - log_sum_exp(log_weights)).unaryExpr([](double l) {
    return std::exp(l);
  });
}

PriorReach reach_of(const HyperSpace& space) {
  // The logarithm of a half-normal, which is skewed, needs about this.
  constexpr double kLeastScale = 1.5;
  PriorReach reach{.centres = Vector(space.dim()), .scales = Vector(space.dim())};
  for (Index i = 0; const FreeHyperparameter& own : space.free) {
    reach.centres[i] = own.prior.mode();
    reach.scales[i++] = std::max(1 / std::abs(own.prior.density.rate), kLeastScale);
  }
  return reach;
}

/// The budget follows the cost of a draw, which is thousands of times that of a regression's.
Budget hyper_budget(const Process& process, const FitOptions& options) {
  Budget budget(process.cost(), options);
  budget.most = options.max_samples.value_or(
      static_cast<Index>(std::clamp(1e10 / process.cost(), 0x1p9, 0x1p16)));
  budget.first = budget.quick(std::min<Index>(budget.most, 4096));
  return budget;
}

/// Rounds of pilot draws, each weighted against the mean of all the rounds' proposals. Returns the
/// slack that they show.
double adapt_to_pilots(HyperProposal& proposal, Process& process, const HyperSpace& space,
                       const Budget& budget, int most_rounds, Random& random) {
  constexpr double kGoodEfficiency = 0.65;
  const Index each = std::clamp<Index>(budget.most / 10, 96, 1024);
  HyperDraws pilot;
  std::vector<HyperProposal> used;
  for (int round = 1;; ++round) {
    pilot.add(each, used.emplace_back(proposal), process, space, random);
    Matrix densities(round, pilot.count());
    for (Index i = 0; const HyperProposal& own : used)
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

void add_bounds(const HyperDraws& draws, const HyperProposal& proposal,
                std::span<const double> log_weights, const FitOptions& options, Fit& fit) {
  constexpr Index kLeastGroups = 32;
  const Vector of_q = as_vector(draws.log_joints)(draws.of_q) -
                      proposal.log_q(draws.points(Eigen::all, draws.of_q));
  const Index k = std::min(options.k, draws.count() / kLeastGroups);
  const Estimate weighted = bound_of_weights(log_weights, k);
  // q can reach where rounding leaves the process no density.
  set_elbo(fit, of_q.allFinite() ? bound_of_weights(flatten(of_q), 1) : weighted);
  if (k == 1) return;
  fit.k = k;
  fit.iw_bound = weighted;
}

void add_marginals(const Matrix& points, const Vector& weights, const HyperSpace& space, Fit& fit) {
  Matrix values = Matrix::Zero(space.dim(), points.cols());
  for (Index i = 0; i < points.cols(); ++i) {
    if (weights[i] > 0) values.col(i) = space.constrain(points.col(i));
  }
  const Vector means = values * weights;
  for (Index i = 0; i < space.dim(); ++i) {
    const Vector scaled = (values.row(i).transpose().array() - means[i]) * weights.array().sqrt();
    fit.posterior.push_back({space.free[to_size(i)].name, means[i], scaled.stableNorm()});
  }
}

/// Systematic resampling along the first coordinate, which so has its quantiles.
std::vector<Hyperparameters> resample(const Matrix& points, const Vector& weights,
                                      const HyperSpace& space, Index count) {
  std::vector<Index> order(to_size(points.cols()));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return points(0, i); });
  std::vector<Hyperparameters> chosen;
  double passed = 0;
  for (const Index i : order) {
    passed += weights[i] * static_cast<double>(count);
    while (static_cast<double>(chosen.size()) + 0.5 < passed)
      chosen.push_back(space.at(points.col(i)));
  }
  return chosen;
}

}  // namespace

HyperPosterior integrate_hyperparameters(ProcessLadder& ladder, const HyperSpace& space,
                                         std::vector<WeightedNormal> modes,
                                         const FitOptions& options, Fit& fit) {
  constexpr int kMostRounds = 6;
  const Hyperparameters at_mode = space.at(modes[0].mean);
  HyperProposal proposal(std::move(modes), reach_of(space));
  Random random(options.seed);
  // The posterior reaches shorter lengthscales than its mode, and those need more points.
  for (int rounds = kMostRounds;; rounds = 1, ladder.use(ladder.rung() + 1)) {
    Process& process = ladder.process();
    process.anchor(at_mode);
    const Budget own = hyper_budget(process, options);
    const double slack = adapt_to_pilots(proposal, process, space, own, rounds, random);
    // More points mean fewer draws, so they are not worth a gain that those draws' error would
    // hide.
    const double hidden = std::min(1 / std::sqrt(own.most), kHarmlessSlack / 2);
    if (slack <= std::max(hidden, kSmallSlack) || ladder.rung() == ladder.top()) break;
  }

  const Budget budget = hyper_budget(ladder.process(), options);
  const Index most_in_doubt = options.max_samples.value_or(4 * budget.most);
  HyperDraws draws;
  std::vector<double> log_weights;
  Evidence& evidence = fit.log_evidence;
  for (Index wanted = budget.first; draws.count() < wanted;) {
    draws.add(wanted - draws.count(), proposal, ladder.process(), space, random);
    log_weights = flatten(as_vector(draws.log_joints) - proposal.log_density(draws.points));
    evidence = summarise_weights(log_weights);
    if (evidence.reliable) {
      wanted = budget.next(evidence);
    } else if (is_promising(evidence)) {
      wanted = std::min(2 * wanted, most_in_doubt);
    }
  }
  add_bounds(draws, proposal, log_weights, options, fit);
  const Vector weights = normalised(as_vector(log_weights));
  add_marginals(draws.points, weights, space, fit);
  return {
      .draws = resample(draws.points, weights, space, std::clamp<Index>(budget.most / 32, 32, 256)),
      .slack = weights.dot(as_vector(draws.slacks))};
}

}  // namespace cuelbo::detail
