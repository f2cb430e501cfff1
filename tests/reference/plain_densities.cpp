#include <Eigen/LU>
#include <boost/math/special_functions/digamma.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

#include "reference/plain.hpp"

namespace cuelbo::test {
namespace {

using boost::math::digamma;
using std::exp;
using std::lgamma;
using std::log;
using std::numbers::pi;

struct RowTerm {
  double value;
  double slope;
  double dispersion_slope = 0;  ///< In its logarithm.
};

double log_normal(double x, double sd) {
  return -0.5 * (x * x / (sd * sd) + log(2 * pi)) - log(sd);
}

RowTerm binomial(double y, double n, double p, double q, double p_slope) {
  return {lgamma(n + 1) - lgamma(y + 1) - lgamma(n - y + 1) + (y > 0 ? y * log(p) : 0) +
              (y < n ? (n - y) * log(q) : 0),
          (y > 0 ? y / p * p_slope : 0) - (y < n ? (n - y) / q * p_slope : 0)};
}

RowTerm row_term(Likelihood likelihood, double y, double n, double eta, double s) {
  const double mu = exp(eta);
  const double r = (y - eta) / s;
  switch (likelihood) {
    case Likelihood::logistic:
      return binomial(y, n, 1 / (1 + 1 / mu), 1 / (1 + mu), 1 / (2 + mu + 1 / mu));
    case Likelihood::probit:
      return binomial(y, n, std::erfc(-eta / std::numbers::sqrt2) / 2,
                      std::erfc(eta / std::numbers::sqrt2) / 2, exp(log_normal(eta, 1)));
    case Likelihood::poisson:
      return {y * eta - mu - lgamma(y + 1), y - mu};
    case Likelihood::negbin:
      return {lgamma(y + s) - lgamma(s) - lgamma(y + 1) + s * log(s / (s + mu)) +
                  y * log(mu / (s + mu)),
              s * (y - mu) / (s + mu),
              s * (digamma(y + s) - digamma(s) + log(s / (s + mu)) + (mu - y) / (s + mu))};
    case Likelihood::gaussian:
      return {log_normal(y - eta, s), r / s, r * r - 1};
    case Likelihood::student:
      return {lgamma(2.5) - lgamma(2.0) - 0.5 * log(4 * pi) - log(s) - 2.5 * log(1 + r * r / 4),
              5 * r / (4 + r * r) / s, 5 * r * r / (4 + r * r) - 1};
    case Likelihood::lognormal: {
      const double score = (log(y) - eta) / s;
      return {log_normal(log(y) - eta, s) - log(y), score / s, score * score - 1};
    }
    case Likelihood::weibull: {
      const double hazard = std::pow(y / mu, s);
      return {log(s / y) + s * log(y / mu) - hazard, s * (hazard - 1),
              1 + s * log(y / mu) * (1 - hazard)};
    }
    case Likelihood::beta: {
      const double a = s / (1 + 1 / mu);
      const double b = s / (1 + mu);
      const double first = log(y) - digamma(a);
      const double second = std::log1p(-y) - digamma(b);
      return {lgamma(s) - lgamma(a) - lgamma(b) + (a - 1) * log(y) + (b - 1) * std::log1p(-y),
              a * b / s * (first - second), s * digamma(s) + a * first + b * second};
    }
    case Likelihood::gamma:
      break;
  }
  return {s * log(s / mu) - lgamma(s) + (s - 1) * log(y) - s * y / mu, s * (y / mu - 1),
          s * (log(s / mu) + 1 - digamma(s) + log(y) - y / mu)};
}

Eigen::MatrixXd covariance_of(const GaussianTarget& target) {
  const auto dim = std::ssize(target.mean);
  return Eigen::Map<const Eigen::MatrixXd>(target.covariance.data(), dim, dim);
}

}  // namespace

Model PlainRegression::model() const {
  return make_regression({.likelihood = likelihood,
                          .predictors = x,
                          .response = y,
                          .offset = offset,
                          .trials = trials,
                          .intercept = false,
                          .standardize = false,
                          .prior_scale = prior_scale});
}

Density PlainRegression::log_likelihood(const Values& z) const {
  Density d{0, Values(z.size())};
  const bool dispersed = z.size() > features;
  const double s = dispersed ? exp(z.back()) : 1;
  for (std::size_t i = 0; i < y.size(); ++i) {
    double eta = offset.empty() ? 0 : offset[i];
    for (std::size_t j = 0; j < features; ++j) eta += x[i * features + j] * z[j];
    const RowTerm term = row_term(likelihood, y[i], trials.empty() ? 1 : trials[i], eta, s);
    d.value += term.value;
    for (std::size_t j = 0; j < features; ++j) d.gradient[j] += x[i * features + j] * term.slope;
    if (dispersed) d.gradient.back() += term.dispersion_slope;
  }
  return d;
}

Density PlainRegression::operator()(const Values& z) const {
  Density d = log_likelihood(z);
  const bool dispersed = z.size() > features;
  const double s = dispersed ? exp(z.back()) : 1;
  for (std::size_t j = 0; j < features; ++j) {
    d.value += log_normal(z[j], prior_scale);
    d.gradient[j] -= z[j] / (prior_scale * prior_scale);
  }
  if (likelihood == Likelihood::gaussian || likelihood == Likelihood::student ||
      likelihood == Likelihood::lognormal) {
    d.value += log(2.0) + log_normal(s, prior_scale) + log(s);
    d.gradient.back() += 1 - s * s / (prior_scale * prior_scale);
  } else if (likelihood == Likelihood::negbin) {
    const double rate = 0.02 / (1 + sqrt(std::inner_product(y.begin(), y.end(), y.begin(), 0.0)));
    d.value += 0.1 * log(rate * s) - rate * s - std::lgamma(0.1);
    d.gradient.back() += 0.1 - rate * s;
  } else if (dispersed) {
    const double mean = likelihood == Likelihood::weibull ? 1.5
                        : likelihood == Likelihood::beta  ? 4
                                                          : 3;
    const double sd = likelihood == Likelihood::weibull ? 2.5 : 5;
    d.value += log_normal(z.back() - mean, sd);
    d.gradient.back() -= (z.back() - mean) / (sd * sd);
  }
  return d;
}

LogJoint plain_gaussian(const GaussianTarget& target) {
  const Eigen::MatrixXd precision = covariance_of(target).inverse();
  const double constant = target.log_evidence + 0.5 * log((precision / (2 * pi)).determinant());
  return [=](const Values& z) {
    Density d{constant, Values(z.size())};
    for (std::size_t i = 0; i < z.size(); ++i) {
      for (std::size_t j = 0; j < z.size(); ++j) {
        d.gradient[i] -= precision.data()[i * z.size() + j] * (z[j] - target.mean[j]);
      }
      d.value += 0.5 * d.gradient[i] * (z[i] - target.mean[i]);
    }
    return d;
  };
}

}  // namespace cuelbo::test
