#include "support/problems.hpp"

#include <cmath>
#include <random>

namespace cuelbo::test {

PlainRegression random_regression(Variant variant, std::size_t rows, std::size_t features,
                                  std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  std::normal_distribution<double> normal;
  const auto up_to = [&](int most) { return std::uniform_int_distribution(0, most)(engine); };
  PlainRegression r{variant.likelihood, features};
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < features; ++j) r.x.push_back(normal(engine));
    r.offset.push_back(0.3 * normal(engine));
    const int trials = variant.trials ? up_to(12) : 1;
    if (variant.trials) r.trials.push_back(trials);
    const kernels::Support& support = detail::traits_of(variant.likelihood).support;
    if (support.whole) {
      r.y.push_back(up_to(support.takes_trials ? trials : i % 5 == 0 ? 14 : 2));
    } else if (support.high == 1) {
      r.y.push_back(1 / (1 + std::exp(normal(engine))));
    } else {
      r.y.push_back(support.low == 0 ? std::exp(normal(engine)) : 1.5 * normal(engine));
    }
  }
  return r;
}

Approximation random_approximation(Family family, std::size_t dim, double spread,
                                   std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  std::normal_distribution<double> normal;
  const double unit = 1 / std::sqrt(static_cast<double>(dim));
  const Approximation standard = Approximation::mean_field(dim).convert(family);
  std::vector<double> parameters = standard.parameters();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const double noise = normal(engine);
    parameters[i] = i < dim       ? 0.3 * unit * noise
                    : i < 2 * dim ? std::log(spread * unit) + 0.2 * noise
                                  : 0.4 * spread * unit * unit * noise;
  }
  return standard.with_parameters(parameters);
}

GaussianTarget random_gaussian_target(std::size_t dim, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  std::normal_distribution<double> normal;
  GaussianTarget target{.log_evidence = -3};
  std::vector<double> loading;
  for (std::size_t i = 0; i < dim; ++i) {
    target.mean.push_back(0.3 * normal(engine));
    loading.push_back(0.5 * normal(engine));
  }
  for (std::size_t i = 0; i < dim; ++i) {
    for (std::size_t j = 0; j < dim; ++j) {
      target.covariance.push_back(loading[i] * loading[j] + (i == j ? 0.5 : 0));
    }
  }
  return target;
}

}  // namespace cuelbo::test
