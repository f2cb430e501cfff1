#include "problems.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

namespace cuelbo::bench {
namespace {

using Random = std::mt19937_64;

std::vector<double> normals(Random& random, std::size_t count, double sd) {
  std::normal_distribution<double> normal(0, sd);
  std::vector<double> values(count);
  for (double& value : values) value = normal(random);
  return values;
}

/// Scales, shapes and dispersions are all 1, so that their logarithms are 0.
double draw_response(Random& random, Likelihood likelihood, double predictor) {
  const auto noise = [&] { return std::normal_distribution<double>()(random); };
  const auto count = [&](double mean) { return std::poisson_distribution<int>(mean)(random); };
  const auto gamma = [&] { return std::exponential_distribution<double>()(random); };
  switch (likelihood) {
    case Likelihood::logistic:
      return std::bernoulli_distribution(1 / (1 + std::exp(-predictor)))(random) ? 1 : 0;
    case Likelihood::probit:
      return predictor + noise() > 0 ? 1 : 0;
    case Likelihood::poisson:
      return count(std::exp(predictor));
    case Likelihood::negbin:
      return count(std::exp(predictor) * gamma());
    case Likelihood::gaussian:
      return predictor + noise();
    case Likelihood::student:
      return predictor + std::student_t_distribution<double>(4)(random);
    case Likelihood::gamma:
      return std::exp(predictor) * gamma();
    default:
      throw Error("no simulator for this likelihood");
  }
}

Approximation around(Random& random, const std::vector<double>& mean, double sd, Family family) {
  const std::size_t dim = mean.size();
  if (family == Family::mean_field) return Approximation::mean_field(mean, std::vector(dim, sd));
  std::vector<double> cholesky = normals(random, dim * dim, 0.1 * sd / std::sqrt(dim));
  for (std::size_t row = 0; row < dim; ++row) {
    cholesky[row * dim + row] = sd;
    for (std::size_t column = row + 1; column < dim; ++column) cholesky[row * dim + column] = 0;
  }
  return Approximation::full_rank(mean, cholesky);
}

Simulated simulate(Random& random, Likelihood likelihood, std::size_t rows, std::size_t features) {
  std::vector<double> predictors = normals(random, rows * features, 1);
  std::vector<double> truth = normals(random, features, 1 / std::sqrt(features));
  std::vector<double> response(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    const double predictor =
        std::inner_product(truth.begin(), truth.end(), &predictors[row * features], 0.0);
    response[row] = draw_response(random, likelihood, predictor);
  }
  return {std::move(predictors), std::move(truth), std::move(response)};
}

}  // namespace

Simulated simulate_regression(Likelihood likelihood, std::size_t rows, std::size_t features) {
  Random random(rows);
  return simulate(random, likelihood, rows, features);
}

Problem regression_problem(Likelihood likelihood, std::size_t rows, std::size_t features,
                           Family family) {
  Random random(rows);
  auto [predictors, truth, response] = simulate(random, likelihood, rows, features);
  const Model model = make_regression({.likelihood = likelihood,
                                       .predictors = predictors,
                                       .response = response,
                                       .intercept = false,
                                       .standardize = false,
                                       .prior_scale = 10});
  truth.resize(model.dim());
  return {model, around(random, truth, 2 / std::sqrt(rows), family)};
}

Problem gaussian_problem(std::size_t dim) {
  GaussianTarget target;
  for (std::size_t i = 0; i < dim; ++i) {
    const double position =
        static_cast<double>(i) / static_cast<double>(std::max<std::size_t>(dim - 1, 1));
    target.mean.push_back(2 * position - 1);
    target.covariance.push_back(std::pow(0.5 + 1.5 * position, 2));
  }
  return {make_gaussian_target(target), Approximation::mean_field(dim)};
}

}  // namespace cuelbo::bench
