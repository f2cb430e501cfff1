// With many rows, the best normal leaves log p - log q with a small cubic term and a far smaller
// quartic one. The cubic term cancels within a pair of opposite draws, so a few hundred suffice.
#include "infer/evidence/paired.hpp"

#include <algorithm>

#include "estimate/importance.hpp"
#include "infer/evidence/proposal_draws.hpp"
#include "math/verdict.hpp"

namespace cuelbo::detail {
namespace {

/// In more dimensions a t is no defence, as its heavy tails are shared among them all.
constexpr Index kMostDefendedDim = 64;

double efficiency_of(const Evidence& e) { return e.ess / static_cast<double>(e.samples); }

/// A normal's tails are light, so it is trusted only where the weights leave no room for doubt.
bool is_plain(const Evidence& e, Index dim) {
  constexpr double kAlmostEqual = 0.98;
  constexpr Index kDrawsForTail = 2048;
  if (!e.reliable) return false;
  if (efficiency_of(e) >= kAlmostEqual) return true;
  return e.samples >= kDrawsForTail && (dim > kMostDefendedDim || e.pareto_k.value_or(0) < 0.4);
}

bool is_promising(const Evidence& e, Index dim) {
  return efficiency_of(e) > (dim > kMostDefendedDim ? 0.01 : 0.6);
}

/// Each of its k draws is from a pair of its own, so they are independent. Every window of so many
/// pairs is used, on both of their sides.
double bound_over_windows(const Eigen::Array2Xd& weights, Index k) {
  const Index pairs = weights.cols();
  Eigen::Array2d sums = weights.leftCols(k).rowwise().sum();
  double total = 0;
  for (Index first = 0; first < pairs; ++first) {
    total += (sums / static_cast<double>(k)).log().mean();
    sums += weights.col((first + k) % pairs) - weights.col(first);
  }
  return total / static_cast<double>(pairs);
}

struct Figures {
  double evidence_error = 0;
  Estimate elbo{};
  Eigen::Array2Xd weights{};  ///< Over their mean.
};

Figures figures_of(const std::vector<double>& log_weights, double log_evidence) {
  const auto logs = as_columns(log_weights, 2);
  Figures all{.weights = (logs.array() - log_evidence).exp()};
  const auto pairs = static_cast<double>(logs.cols());
  const Eigen::ArrayXd means = all.weights.colwise().mean();
  all.evidence_error = std::sqrt((means - means.mean()).square().sum() / pairs / (pairs - 1));
  all.elbo = bound_of_weights(flatten(logs.colwise().mean()), 1);
  all.elbo.samples = size_of(log_weights);
  return all;
}

/// Pairs cancel the normal's own part in an odd moment, so a few of them show any skewness.
bool is_skewed(const WeightedSample& sample) {
  constexpr double kHarmless = 0.1;
  const auto weights = as_vector(sample.weights);
  const auto values = as_columns(sample.values, size_of(sample.names));
  Eigen::ArrayXXd scores = values.colwise() - values * weights;
  scores.colwise() /=
      scores.matrix().rowwise().blueNorm().array().eval() / std::sqrt(weights.size());
  return !((scores.cube().matrix() * weights).cwiseAbs().maxCoeff() < kHarmless);
}

/// The posterior's own draws would cost a pass over the data each.
WeightedSample draw_normal(const Job& job, const Located& density, Index count) {
  const Normal& normal = density.normal.value();
  Random random(job.options.seed, Purpose::pairs);
  ReportedValues values(density.model, {normal.mean.data(), to_size(normal.dim())},
                        job.options.seed);
  const Matrix noise = Matrix::NullaryExpr(normal.dim(), count, [&] { return random.normal(); });
  values.add(normal.lower() * noise, std::vector<double>(to_size(count)));
  WeightedSample sample = values.sample();
  sample.origin = WeightedSample::Origin::exact;
  return sample;
}

}  // namespace

std::optional<PairedDraws> sample_pairs(const Job& job, const Located& density,
                                        const Budget& budget, bool wants_bounds) {
  const Model& model = density.model;
  const Distribution normal = density.normal.value().convert(Family::full_rank);
  const Index dim = normal.dim();
  const Index k = job.options.k;
  ProposalDraws draws(job.session, model, normal,
                      {.seed = job.options.seed, .sampling = Sampling::antithetic}, Purpose::pairs);
  const Index kept = Posterior::most_kept(dim);
  const Index for_intervals = budget.quick(std::min<Index>(kept, 1024));
  Evidence evidence;
  Figures figures;
  // More than the fewest give a surer error, where they cost little.
  Index wanted = budget.quick(static_cast<Index>(std::clamp(1e9 / work_of(model), 256.0, 1024.0)));
  while (wanted / 2 * 2 > evidence.samples) {
    evidence = draws.extend_to(wanted / 2 * 2);
    if (!is_promising(evidence, dim)) return {};
    figures = figures_of(draws.log_weights(), evidence.value);
    wanted = budget.next(
        evidence.samples,
        std::max(figures.evidence_error, wants_bounds ? figures.elbo.standard_error : 0));
    // Intervals need more draws than an evidence does.
    if (evidence.samples < for_intervals && wanted < for_intervals && is_skewed(draws.sample()))
      wanted = for_intervals;
    // One more look may settle the weights' tail, or the ELBO's error.
    if ((!is_plain(evidence, dim) || (wants_bounds && !figures.elbo.reliable)) &&
        evidence.samples < budget.first)
      wanted = std::max(wanted, budget.quick(2 * evidence.samples));
    if (!is_plain(evidence, dim) && evidence.samples >= 2 * budget.first) return {};
  }
  if (!is_plain(evidence, dim)) return {};

  // Pairs can agree more closely than f32 keeps their sums.
  evidence.standard_error = std::hypot(figures.evidence_error, density.rounding);
  figures.elbo.standard_error = std::hypot(figures.elbo.standard_error, density.rounding);
  const bool controls = !model.target()->derives() && efficiency_of(evidence) > 0.5;
  PairedDraws found{draws.finish(kernels::allow_for_rounding(evidence),
                                 controls ? std::optional(1.0) : std::nullopt)};
  if (evidence.samples < for_intervals)
    found.integral.posterior.replace_sample(draw_normal(job, density, kept));
  if (!wants_bounds || !figures.elbo.reliable || k > figures.weights.cols() ||
      efficiency_of(evidence) < 0.5)
    return found;
  // The bound lies between the ELBO and the evidence, and so does its error.
  Estimate bound = figures.elbo;
  bound.value = evidence.value + bound_over_windows(figures.weights, k);
  if (k > 1)
    bound.standard_error = std::max(bound.standard_error, found.integral.evidence.standard_error);
  found.bounds = Bounds{.elbo = figures.elbo, .iw_bound = bound, .k = k};
  return found;
}

}  // namespace cuelbo::detail
