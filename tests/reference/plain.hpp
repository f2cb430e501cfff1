// The library's job in plain double loops and textbook formulas. It shares no code with the
// kernels.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "cuelbo/cuelbo.hpp"

namespace cuelbo::test {

using Values = std::vector<double>;

struct Density {
  double value = 0;
  Values gradient;
};
using LogJoint = std::function<Density(const Values& z)>;

/// A regression with no intercept of its own, raw columns and Normal(0, prior_scale) priors.
struct PlainRegression {
  Likelihood likelihood;
  std::size_t features = 0;
  Values x{};
  Values y{};
  Values offset{};
  Values trials{};
  double prior_scale = 2;

  [[nodiscard]] Model model() const;
  [[nodiscard]] Density log_likelihood(const Values& z) const;
  [[nodiscard]] Density operator()(const Values& z) const;
};

/// Its covariance must be the whole matrix.
LogJoint plain_gaussian(const GaussianTarget& target);

std::array<std::uint32_t, 4> plain_philox(std::array<std::uint32_t, 4> counter, std::uint64_t key);

/// Draw number `draw` of `estimate`'s independent standard normal vectors.
Values plain_noise(std::uint64_t seed, std::uint64_t draw, std::size_t dim);

/// A log weight, its total derivative in q's parameters, and log q's derivative at fixed z.
struct PlainDraw {
  double log_weight = 0;
  Values total;
  Values score;
};

/// One group's value under a bound, from its log weights, and then with its gradient.
double plain_bound(const Values& log_weights, const Bound& bound);
Density plain_group(const std::vector<PlainDraw>& draws, const Bound& bound, Gradient gradient);

/// What `estimate` should return for independent or antithetic draws and a Gaussian q.
Estimate plain_estimate(const LogJoint& log_joint, const Approximation& q,
                        const EstimateOptions& options);

/// The ELBO of a Gaussian q for a Gaussian target, in closed form.
double exact_elbo(const GaussianTarget& target, const Approximation& q);

/// log of the integral of exp(f) over a box of one or two dimensions, by the midpoint rule.
double log_integral(const std::function<double(const Values&)>& f, const Values& low,
                    const Values& high, int steps);

}  // namespace cuelbo::test
