#include "models/regression/prior_widening.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

#include "base/linear_algebra.hpp"
#include "cuelbo/error.hpp"
#include "formula/likelihood_traits.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {
namespace {

/// An estimate contradicts its prior if it is this many of the prior's sds from the prior's mean,
constexpr double kContradictingSds = 2.5;
/// and this many of its own standard errors, which chance hardly ever gives.
constexpr double kContradictingErrors = 3.5;
/// Limits on the pilot fit, so that it takes a small part of a second: rows, and rows x columns^2.
constexpr std::size_t kMostPilotRows = 20'000;
constexpr std::size_t kMostPilotWork = 30'000'000;

/// The spec's data at some rows, under its wide priors.
RegressionSpec pilot_of(const RegressionSpec& spec, const std::vector<Index>& rows) {
  RegressionSpec pilot;
  pilot.likelihood = spec.likelihood;
  pilot.features = spec.features;
  pilot.intercept = spec.intercept;
  pilot.wide_priors = spec.wide_priors;
  for (const Index place : rows) {
    const std::size_t row = to_size(place);
    const std::vector<double> decoded =
        spec.coded.empty() ? std::vector<double>() : spec.coded.band(row, 1);
    const auto values = spec.coded.empty()
                            ? std::span(spec.design).subspan(row * spec.features, spec.features)
                            : std::span(decoded);
    pilot.design.insert(pilot.design.end(), values.begin(), values.end());
    pilot.response.push_back(spec.response[row]);
    if (!spec.offset.empty()) pilot.offset.push_back(spec.offset[row]);
    if (!spec.trials.empty()) pilot.trials.push_back(spec.trials[row]);
  }
  return pilot;
}

/// Whether least squares shows every coefficient to be well inside its prior. It takes one pass,
/// and spares the many small models of a sweep a pilot fit each.
bool looks_ordinary(const RegressionSpec& pilot, const std::vector<double>& prior_sd) {
  if (!pilot.trials.empty()) return false;
  const LikelihoodTraits& traits = traits_of(pilot.likelihood);
  const bool binary = traits.support.takes_trials;
  Eigen::ArrayXd y = as_vector(traits.transformed(pilot.response));
  if (traits.link == Link::log) y = (y + (traits.support.whole ? 0.5 : 0)).log();
  if (traits.link == Link::logit && !binary) y = (y / (1 - y)).log();
  if (!binary && !pilot.offset.empty()) y -= as_vector(pilot.offset).array();
  if (pilot.intercept) y -= y.mean();

  // In these units each coefficient's prior has an sd of 1.
  const Matrix x =
      as_rows(pilot.design, static_cast<Index>(pilot.features)) * as_vector(prior_sd).asDiagonal();
  Matrix gram = Matrix::Zero(x.cols(), x.cols());
  gram.selfadjointView<Eigen::Lower>().rankUpdate(x.transpose());
  gram.diagonal() *= 1 + 1e-14;
  Vector estimates = gram.ldlt().solve(x.transpose() * y.matrix());
  // Dividing by the residual variance gives the linear discriminant's slopes, which are log odds.
  if (binary) estimates /= (y - (x * estimates).array()).square().mean();
  // Least squares understates a steep effect on counts or successes.
  const double ordinary = binary ? 0.5 : traits.support.whole ? 0.2 : 1;
  return (estimates.tail(x.cols() - (pilot.intercept ? 1 : 0)).array().abs() < ordinary).all();
}

}  // namespace

std::vector<Index> pilot_rows(std::size_t rows, std::size_t columns) {
  const std::size_t count = std::min({rows, kMostPilotRows, kMostPilotWork / (columns * columns)});
  std::vector<Index> chosen;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t first = i * rows / count;
    const std::size_t next = (i + 1) * rows / count;
    const auto length = static_cast<double>(next - first);
    const double place = static_cast<double>(i) * std::numbers::phi;
    chosen.push_back(static_cast<Index>(first) +
                     static_cast<Index>(length * (place - std::floor(place))));
  }
  return chosen;
}

bool contradicts(double distance, double error, double prior_sd) {
  return distance > kContradictingSds * prior_sd && distance > kContradictingErrors * error;
}

void widen_contradicted_priors(RegressionSpec& spec) {
  const std::size_t p = spec.features;
  const std::vector<Index> rows = pilot_rows(spec.response.size(), p);
  if (rows.size() <= 2 * p) return;
  RegressionSpec pilot = pilot_of(spec, rows);
  if (looks_ordinary(pilot, spec.prior_sd)) return;
  std::vector<Marginal> estimates;
  try {
    estimates = laplace_marginals(make_kernel_form(pilot), *make_host_backend());
  } catch (const InputError&) {
    return;  // an exact fit, which is for the fit of all the rows to refuse
  }
  for (std::size_t j = 0; j < p; ++j) {
    const double distance = std::abs(estimates[j].mean - spec.prior_mean[j]);
    if (!contradicts(distance, estimates[j].sd, spec.prior_sd[j])) continue;
    spec.prior_sd[j] = distance;
    spec.widened.push_back(j);
    if (j == 0) spec.intercept_variances.clear();
  }
}

}  // namespace cuelbo::detail
