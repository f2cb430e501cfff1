#include <gmock/gmock.h>

#include <boost/math/distributions.hpp>
#include <boost/math/quadrature/tanh_sinh.hpp>

#include "estimate/points.hpp"
#include "models/traced/law.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

using namespace traced;
namespace bm = boost::math;
using P = const std::vector<Value>&;
using Q = const Values&;

struct Case {
  Distribution (*ours)(P);
  double (*truth)(Q, double x);  ///< The density or mass.
  Values parameters;
  Values points;  ///< Far into both tails.
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

template <class D>
double within(const D& whole, double low, double high, double x) {
  return pdf(whole, x) / (cdf(whole, high) - cdf(whole, low));
}

std::vector<Case> cases() {
  return {
      {[](P p) { return normal(p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::normal(p[0], p[1]), x); },
       {1, 2},
       {-70, 0.5, 60}},
      {[](P p) { return half_normal(p[0]); },
       [](Q p, double x) { return 2 * pdf(bm::normal(0, p[0]), x); },
       {3},
       {1e-9, 2, 100}},
      {[](P p) { return log_normal(p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::lognormal(p[0], p[1]), x); },
       {0.5, 0.8},
       {1e-10, 2, 1e10}},
      {[](P p) { return student_t(p[0], p[1], p[2]); },
       [](Q p, double x) { return pdf(bm::students_t(p[0]), (x - p[1]) / p[2]) / p[2]; },
       {3.5, 1, 2},
       {-1e12, 0, 1e9}},
      {[](P p) { return student_t(1e12, p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::students_t(1e12), (x - p[0]) / p[1]) / p[1]; },
       {1, 2},
       {-30, 0, 40}},
      {[](P p) { return cauchy(p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::cauchy(p[0], p[1]), x); },
       {1, 2},
       {-1e15, 0, 1e12}},
      {[](P p) { return half_cauchy(p[0]); },
       [](Q p, double x) { return 2 * pdf(bm::cauchy(0, p[0]), x); },
       {5},
       {1e-9, 3, 1e15}},
      {[](P p) { return laplace(p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::laplace(p[0], p[1]), x); },
       {0, 2},
       {-1200, 0.5, 1300}},
      {[](P p) { return logistic(p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::logistic(p[0], p[1]), x); },
       {1, 2},
       {-600, 0, 600}},
      {[](P p) { return exponential(p[0]); },
       [](Q p, double x) { return pdf(bm::exponential(p[0]), x); },
       {2},
       {1e-12, 1, 300}},
      {[](P p) { return gamma(p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::gamma_distribution(p[0], 1 / p[1]), x); },
       {0.6, 2},
       {1e-20, 1, 300}},
      {[](P p) { return gamma(p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::gamma_distribution(p[0], 1 / p[1]), x); },
       {40, 20},
       {1e-5, 1, 30}},
      {[](P p) { return inverse_gamma(p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::inverse_gamma(p[0], p[1]), x); },
       {3, 2},
       {0.004, 1, 1e15}},
      {[](P p) { return weibull(p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::weibull(p[0], p[1]), x); },
       {1.5, 2},
       {1e-20, 1, 120}},
      {[](P p) { return beta(p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::beta_distribution(p[0], p[1]), x); },
       {0.7, 12},
       {1e-20, 0.3, 1 - 0x1p-20}},
      {[](P p) { return uniform(p[0], p[1]); },
       [](Q p, double x) { return pdf(bm::uniform(p[0], p[1]), x); },
       {-1, 3},
       {-0.5, 0.3, 2}},
      {[](P p) { return bernoulli(p[0]); },
       [](Q p, double y) { return pdf(bm::bernoulli(p[0]), y); },
       {1e-12},
       {0, 1}},
      {[](P p) { return bernoulli_logit(p[0]); },
       [](Q p, double y) { return sigmoid((2 * y - 1) * p[0]); },
       {-60},
       {0, 1}},
      {[](P p) { return bernoulli_probit(p[0]); },
       [](Q p, double y) { return cdf(bm::normal(), (2 * y - 1) * p[0]); },
       {-30},
       {0, 1}},
      {[](P p) { return binomial(200, p[0]); },
       [](Q p, double y) { return pdf(bm::binomial(200, p[0]), y); },
       {0.25},
       {0, 50, 200}},
      {[](P p) { return binomial_logit(200, p[0]); },
       [](Q p, double y) { return pdf(bm::binomial(200, sigmoid(p[0])), y); },
       {1.5},
       {0, 150, 200}},
      {[](P p) { return poisson(p[0]); },
       [](Q p, double y) { return pdf(bm::poisson(p[0]), y); },
       {500},
       {0, 1, 500, 1400}},
      {[](P p) { return poisson_log(p[0]); },
       [](Q p, double y) { return pdf(bm::poisson(std::exp(p[0])), y); },
       {-2},
       {0, 1, 100}},
      {[](P p) { return negative_binomial(p[0], p[1]); },
       [](Q p, double y) { return pdf(bm::negative_binomial(p[1], p[1] / (p[0] + p[1])), y); },
       {6, 1.5},
       {0, 5, 2500}},
      {[](P p) { return truncated(normal(p[0], p[1]), -0.5, 1); },
       [](Q p, double x) { return within(bm::normal(p[0], p[1]), -0.5, 1, x); },
       {9, 1.2},
       {-0.5, 0.9}},
      {[](P p) { return truncated(log_normal(p[0], p[1]), -1, 3); },
       [](Q p, double x) { return within(bm::lognormal(p[0], p[1]), 0, 3, x); },
       {0.5, 0.8},
       {0.01, 3}},
      {[](P p) { return truncated(cauchy(p[0], p[1]), -3, 2); },
       [](Q p, double x) { return within(bm::cauchy(p[0], p[1]), -3, 2, x); },
       {1, 2},
       {-2, 1.5}},
      {[](P p) { return truncated(logistic(p[0], p[1]), 0.2); },
       [](Q p, double x) {
         return pdf(bm::logistic(p[0], p[1]), x) * (1 + std::exp((0.2 - p[0]) / p[1]));
       },
       {-30, 2},
       {0.2, 40}},
      {[](P p) { return truncated(laplace(p[0], p[1]), -1, 4); },
       [](Q p, double x) { return within(bm::laplace(p[0], p[1]), -1, 4, x); },
       {0, 2},
       {-0.7, 3}},
      {[](P p) { return truncated(weibull(p[0], p[1]), 0.3, 2); },
       [](Q p, double x) { return within(bm::weibull(p[0], p[1]), 0.3, 2, x); },
       {1.5, 2},
       {0.4, 1.9}},
      {[](P p) { return truncated(half_normal(p[0]), 0.1, 2); },
       [](Q p, double x) { return within(bm::normal(0, p[0]), 0.1, 2, x); },
       {1.5},
       {0.4, 1.9}},
      {[](P p) { return truncated(poisson(p[0]), 1); },
       [](Q p, double y) { return pdf(bm::poisson(p[0]), y) / -std::expm1(-p[0]); },
       {0.3},
       {1, 6}},
      {[](P p) { return truncated(binomial(20, p[0]), 3, 7); },
       [](Q p, double y) { return within(bm::binomial(20, p[0]), 2, 7, y); },
       {0.3},
       {3, 7}},
      {[](P p) { return mixture({p[0], 2}, {normal(p[1], 1), exponential(p[2])}); },
       [](Q p, double x) {
         return (p[0] * pdf(bm::normal(p[1], 1), x) +
                 (x < 0 ? 0 : 2 * p[2] * std::exp(-p[2] * x))) /
                (p[0] + 2);
       },
       {0.7, 1, 2},
       {-20, 0.5, 60}},
      {[](P p) { return categorical(join(p)); },
       [](Q p, double y) { return p[static_cast<std::size_t>(y)] / (p[0] + p[1] + p[2]); },
       {1, 1e-9, 3},
       {0, 1, 2}},
  };
}

Distribution of_data(const Case& c) { return c.ours({c.parameters.begin(), c.parameters.end()}); }

double folded(const Value& value) { return value.node()->at(0); }

TEST(Distributions, IntegrateToOne) {
  for (const Case& c : cases()) {
    const Distribution d = of_data(c);
    const detail::Support& support = d.law().support;
    const double low = folded(support.low);
    const double high = folded(support.high);
    const auto density = [&](double x) { return std::exp(folded(d.log_density(x))); };
    double total = 0;
    for (auto y = static_cast<int>(std::max(low, 0.0));
         support.discrete() && y <= std::min(high, 3000.0); ++y)
      total += density(y);
    if (!support.discrete()) {
      // In two parts, which meet at the Laplace's corner.
      const double middle = low < 0 ? 0 : 0.5;
      const auto inside = [&](double x) {
        return x > low && x < high && std::abs(x) < 1e100 ? density(x) : 0;
      };
      bm::quadrature::tanh_sinh<double> rule;
      total = rule.integrate(inside, low, middle) + rule.integrate(inside, middle, high);
    }
    EXPECT_NEAR(total, 1, 1e-9) << d.law().text;
  }
}

TEST(Distributions, OfDataMatchBoostInTheTails) {
  for (const Case& c : cases()) {
    for (const double x : c.points) {
      const double truth = std::log(c.truth(c.parameters, x));
      EXPECT_NEAR(folded(of_data(c).log_density(x)), truth, 1e-12 * (1 + std::abs(truth)))
          << of_data(c).law().text << " at " << x;
    }
  }
  EXPECT_NEAR(folded(dirichlet(data("a", Values{2, 3})).log_density(data("x", Values{0.2, 0.8}))),
              std::log(pdf(bm::beta_distribution(2.0, 3.0), 0.2)), 1e-14);
  EXPECT_NEAR(folded(negative_binomial(2, 1e15).log_density(3)), std::log(4.0 / 3) - 2, 1e-12);
  EXPECT_NEAR(folded(bernoulli_probit(-45).log_density(1)), -1017.226094, 1e-6);
  EXPECT_EQ(folded(poisson(0).log_density(0)), 0);
}

class DistributionsOn : public OnPlatform {};

// One model holds them all, with unknown parameters, so that a GPU compiles once.
TEST_P(DistributionsOn, MatchBoostWithTheirGradients) {
  Builder b;
  Values z;
  Values slopes;
  Values sizes;
  double truth = 0;
  for (const Case& c : cases()) {
    const auto log_density = [&](const Values& parameters) {
      double sum = 0;
      for (const double x : c.points) sum += std::log(c.truth(parameters, x));
      return sum;
    };
    truth += log_density(c.parameters);
    std::vector<Value> unknowns;
    for (std::size_t i = 0; i < c.parameters.size(); ++i) {
      unknowns.push_back(b.real("p" + std::to_string(z.size())));
      z.push_back(c.parameters[i]);
      const double unit = c.parameters[i] == 0 ? 1 : std::abs(c.parameters[i]);
      Values up = c.parameters;
      Values down = c.parameters;
      up[i] += 1e-5 * unit;
      down[i] -= 1e-5 * unit;
      slopes.push_back((log_density(up) - log_density(down)) / (2e-5 * unit));
      sizes.push_back(std::abs(slopes.back()) + (1 - log_density(c.parameters)) / unit);
    }
    b.prior(c.ours(unknowns).log_density(data("x", c.points)));
  }
  const detail::PointValues ours =
      evaluate_points(context().session(), b.build(), z, Values(z.size()), true);
  EXPECT_NEAR(ours.log_densities[0], truth, (single() ? 1e-6 : 1e-12) * std::abs(truth));
  for (std::size_t i = 0; i < z.size(); ++i)
    EXPECT_NEAR(ours.gradients[i], slopes[i], (single() ? 1e-5 : 1e-7) * std::abs(sizes[i])) << i;
}

TEST_P(DistributionsOn, GiveNoWeightOutsideTheSupport) {
  Builder b;
  const Value x = b.real("x");
  b.prior(gamma(2, 1).log_density(x) + uniform(-1, 3).log_density(x) +
          where(x > 2, sqrt(2.5 - x), 0));
  const Values l =
      evaluate_points(context().session(), b.build(), Values{0}, Values{-0.5, 1, 2.75}, false)
          .log_densities;
  EXPECT_EQ(l[0], -INFINITY);
  EXPECT_NEAR(l[1], -1 - std::log(4), 1e-6);
  EXPECT_TRUE(std::isnan(l[2]));
}

INSTANTIATE_TEST_SUITE_P(On, DistributionsOn, testing::ValuesIn(platforms()), platform_name);

}  // namespace
}  // namespace cuelbo::test
