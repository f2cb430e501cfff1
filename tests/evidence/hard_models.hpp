// Small posteriors that no normal covers, each with its evidence from quadrature or a closed form.
#pragma once

#include <gmock/gmock.h>

#include <numbers>
#include <random>

#include "cuelbo/cuelbo.hpp"
#include "reference/plain.hpp"

namespace cuelbo::test {

struct Known {
  Model model;
  double log_evidence = 0;
};

inline double log_gauss(double x, double mean, double sd) {
  return -0.5 * std::pow((x - mean) / sd, 2) - std::log(sd * std::sqrt(2 * std::numbers::pi));
}

/// The density of log x, for a half-normal x.
inline double log_half_normal(double log_x, double scale) {
  return std::numbers::ln2 + log_gauss(std::exp(log_x), 0, scale) + log_x;
}

inline void expect_reliable(const Fit& fit, double truth, Evidence::Method method) {
  const Evidence& e = fit.log_evidence;
  EXPECT_TRUE(e.reliable) << testing::PrintToString(fit.warnings);
  EXPECT_EQ(name(e.method), name(method));
  // The truths are good to a thousandth.
  EXPECT_NEAR(e.value, truth, 4 * e.standard_error + 1e-3);
  EXPECT_LT(e.standard_error, 0.04);
}

inline std::vector<std::string> codes_of(const Fit& fit) {
  std::vector<std::string> codes(fit.findings.size());
  std::ranges::transform(fit.findings, codes.begin(), &Finding::code);
  return codes;
}

/// y ~ Normal(effect, 1) and effect ~ Normal(0, tau), with data that leave tau near zero.
inline Known normal_funnel(std::size_t count, bool centred) {
  using namespace traced;
  std::mt19937 engine(count);
  Values y(count);
  for (double& value : y) value = std::normal_distribution(0.0, 1.05)(engine);
  Builder b("funnel");
  const Value tau = b.positive("tau");
  const Value effects = b.real("effect", count);
  b.prior(tau, half_normal(2));
  b.prior(effects, centred ? normal(0, tau) : normal(0, 1));
  b.observe(data("y", y), normal(centred ? effects : tau * effects, 1));
  const auto given_tau = [&](const Values& z) {
    double total = log_half_normal(z[0], 2);
    for (const double value : y) total += log_gauss(value, 0, std::hypot(1, std::exp(z[0])));
    return total;
  };
  return {.model = b.build(), .log_evidence = log_integral(given_tau, {-14}, {3}, 1000)};
}

inline void evaluate_wells(const Draws& draws) {
  std::fill_n(draws.log_density, draws.count, 0);
  for (std::size_t i = 0; i < draws.count * draws.dim; ++i) {
    const double x = draws.z[i];
    draws.log_density[i / draws.dim] += (5 - x * x) * x * x + 0.3 * x;
    if (draws.gradient != nullptr) draws.gradient[i] = (10 - 4 * x * x) * x + 0.3;
  }
}

/// Independent double wells of unequal depth, as a callback: 2^count modes.
inline Known double_wells(std::size_t count, bool has_gradient) {
  const auto well = [](double x) { return -std::pow(x, 4) + 5 * x * x + 0.3 * x; };
  Callback callback;
  callback.has_gradient = has_gradient;
  for (std::size_t i = 0; i < count; ++i) callback.names.push_back("x" + std::to_string(i));
  callback.evaluate = evaluate_wells;
  const double one = log_integral([&](const Values& z) { return well(z[0]); }, {-4}, {4}, 400);
  return {.model = make_callback_model(std::move(callback)),
          .log_evidence = static_cast<double>(count) * one};
}

/// One of a mixture of spherical normals. Only its first coordinate's mean is not zero.
struct Bump {
  double weight;
  double shift;
  double sd;
};

/// A callback whose evidence is 1, unless `alter` changes its log density at a point.
inline Model bumps(std::size_t dim, std::vector<Bump> all,
                   std::function<double(const double* z, double value)> alter = {}) {
  Callback callback;
  for (std::size_t i = 0; i < dim; ++i) callback.names.push_back("x" + std::to_string(i));
  callback.evaluate = [all = std::move(all), alter = std::move(alter)](const Draws& draws) {
    for (std::size_t i = 0; i < draws.count; ++i) {
      const double* z = draws.z + i * draws.dim;
      const auto offset = [&](const Bump& bump, std::size_t j) {
        return z[j] - (j == 0 ? bump.shift : 0);
      };
      Values logs;
      for (const Bump& bump : all) {
        double squares = 0;
        for (std::size_t j = 0; j < draws.dim; ++j) squares += offset(bump, j) * offset(bump, j);
        logs.push_back(std::log(bump.weight) +
                       static_cast<double>(draws.dim) * log_gauss(0, 0, bump.sd) -
                       squares / (2 * bump.sd * bump.sd));
      }
      const double peak = std::ranges::max(logs);
      double total = 0;
      for (double& share : logs) total += share = std::exp(share - peak);
      const double value = peak + std::log(total);
      draws.log_density[i] = alter ? alter(z, value) : value;
      for (std::size_t j = 0; draws.gradient != nullptr && j < draws.dim; ++j) {
        double slope = 0;
        for (std::size_t k = 0; k < all.size(); ++k)
          slope -= logs[k] * offset(all[k], j) / (all[k].sd * all[k].sd);
        draws.gradient[i * draws.dim + j] = slope / total;
      }
    }
  };
  return make_callback_model(std::move(callback));
}

}  // namespace cuelbo::test
