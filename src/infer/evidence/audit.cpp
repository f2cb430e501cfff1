#include "infer/evidence/audit.hpp"

#include "core/safe_ranges.hpp"
#include "estimate/faults.hpp"
#include "infer/evidence/mode_search.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::size_t kMostModes = 8;

/// The share of the posterior that some region should have, and that the draws give it.
struct Shares {
  double expected = 0;
  double observed = 0;
};

/// Within the ellipsoid that holds nearly all of a mode's normal. Laplace's mass can be far too
/// high, so the expected share is a cautious figure from importance sampling there.
Shares shares_about(const LocalMode& mode, LogDensity& density, const WeightedSample& sample,
                    double log_evidence, Random& random) {
  constexpr Index kDraws = 256;
  const Frame frame = Frame::about(mode);
  const auto dim = static_cast<double>(density.dim());
  const double reach = dim + 3 * std::sqrt(2 * dim);
  const Matrix noise = Matrix::NullaryExpr(density.dim(), kDraws, [&] { return random.normal(); });
  const Eigen::ArrayXd squares = noise.colwise().squaredNorm();
  const Eigen::ArrayXd logs = density(frame.place(noise), false).values.array() + squares / 2 +
                              frame.log_determinant() + kernels::kHalfLogTwoPi * dim - log_evidence;
  const Eigen::ArrayXd weights = (squares < reach).select(logs.min(300).exp(), 0);
  const double error = std::sqrt((weights - weights.mean()).square().mean() / kDraws);
  const Eigen::ArrayXd drawn =
      frame.whiten(as_columns(sample.values, density.dim())).colwise().squaredNorm();
  return {.expected = weights.mean() - 2 * error,
          .observed = (drawn < reach).select(as_vector(sample.weights), 0).sum()};
}

/// For modes whose shapes are not known: each has the draws that are nearest to it.
std::vector<Shares> shares_by_nearness(const std::vector<LocalMode>& modes, const Frame& frame,
                                       const WeightedSample& sample) {
  const auto draws = as_columns(sample.values, frame.origin.size());
  const Vector expected = normalise_logs(
      Vector::NullaryExpr(size_of(modes), [&](Index i) { return modes[to_size(i)].log_mass; }));
  std::vector<Shares> all;
  for (const double share : expected) all.push_back({.expected = share});
  for (Index i = 0; i < draws.cols(); ++i) {
    const auto nearest = std::ranges::min_element(modes, {}, [&](const LocalMode& mode) {
      return (draws.col(i) - mode.place).cwiseQuotient(frame.sds).squaredNorm();
    });
    all[to_size(nearest - modes.begin())].observed += sample.weights[to_size(i)];
  }
  return all;
}

bool misses_a_mode(const Located& located, LogDensity& density, const WeightedSample& sample,
                   double log_evidence, Random& random) {
  // Chance leaves a region with a quarter of this many draws about once in a hundred times.
  constexpr double kTellingDraws = 7;
  const std::vector<LocalMode>& modes = located.survey->modes;
  std::vector<Shares> all;
  if (modes[0].covariance.size() == 0) {
    all = shares_by_nearness(modes, Frame::about(located), sample);
  } else {
    for (const LocalMode& mode : std::span(modes).first(std::min(modes.size(), kMostModes)))
      all.push_back(shares_about(mode, density, sample, log_evidence, random));
  }
  const double least = std::max(kTellingDraws * as_vector(sample.weights).squaredNorm(), 0.01);
  return std::ranges::any_of(all, [&](const Shares& own) {
    return own.expected > least && own.observed < own.expected / 4;
  });
}

/// Searches and moves meet NaN in wild places that do not matter, and so take it for no density.
/// A short step from each draw shows whether there is any where the posterior lives.
void look_for_faults(const Model& model, LogDensity& density, const WeightedSample& sample,
                     Random& random, Findings& findings) {
  const auto draws = as_columns(sample.values, density.dim());
  const auto any = [&] { return draws.col(static_cast<Index>(random() % sample.weights.size())); };
  const double least = 0.01 / static_cast<double>(draws.cols());
  Matrix points = draws;
  for (auto point : points.colwise()) {
    const Vector from = any();
    point += 0.2 * (any() - from);
  }
  WeightedDraws probes{.deviations = flatten(points),
                       .log_weights = flatten(density.with_faults(points)),
                       .gradients = {},
                       .tuned_gradients = {}};
  for (std::size_t i = 0; i < sample.weights.size(); ++i) {
    if (sample.weights[i] < least) probes.log_weights[i] = 0;
  }
  const std::string fault = find_fault(model, std::vector(to_size(density.dim()), 0.0), probes, 0);
  if (fault.empty()) return;
  findings.add(
      doubt::kFailedDraws,
      {{"failed", silence_faults(probes.log_weights)}, {"draws", points.cols()}, {"fault", fault}});
}

/// What rounding cuts off leaves no trace in the weights. But a tail that reaches so far falls
/// slowly, so some draws lie just short of the cut.
void look_for_unsafe_values(const Model& model, const WeightedSample& sample, Findings& findings) {
  constexpr double kHarmlessShare = 0.002;
  const auto* offer = model.target()->offers<SafeRanges>();
  if (offer == nullptr || offer->safe_ranges().empty()) return;
  const std::span ranges = offer->safe_ranges();
  const std::vector<double> values = model.constrain(sample.values);
  Vector shares = Vector::Zero(size_of(ranges));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto [least, greatest] = ranges[i % ranges.size()];
    if (values[i] < least || values[i] > greatest)
      shares[static_cast<Index>(i % ranges.size())] += sample.weights[i / ranges.size()];
  }
  if (shares.sum() <= kHarmlessShare) return;
  Index worst = 0;
  shares.maxCoeff(&worst);
  findings.add(doubt::kUnsafeRange, {{"name", model.reported()[to_size(worst)]}});
}

}  // namespace

void audit_draws(const Job& job, Located& located, Integral& integral) try {
  if (!integral.unknowns.has_draws()) return;
  const WeightedSample sample = integral.unknowns.sample();
  look_for_unsafe_values(located.model, sample, integral.findings);
  LogDensity density(job.session, located);
  Random random(job.options.seed, Purpose::audit);
  if (located.survey && !located.survey->modes.empty() &&
      misses_a_mode(located, density, sample, integral.evidence.value, random)) {
    located.has_unreached_mode = true;
    integral.findings.add(doubt::kOtherModes);
  }
  // Importance sampling counts its own.
  if (located.model.target()->abilities().by_user &&
      integral.evidence.method != Evidence::Method::importance)
    look_for_faults(located.model, density, sample, random, integral.findings);
} catch (const OutOfBudget&) {
  integral.findings.add(doubt::kOutOfBudget);
}

}  // namespace cuelbo::detail
