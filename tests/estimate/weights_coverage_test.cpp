// How often `weights` calls a figure reliable that is over three standard errors from the truth.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <boost/random/normal_distribution.hpp>
#include <functional>
#include <numbers>
#include <random>

#include "support/data.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

/// A log weight as a function of a standard normal draw. Every mean weight is 1.
struct WeightLaw {
  std::string name;
  std::function<double(double)> log_weight;
};

WeightLaw normal_target(double sd) {
  return {fmt::format("Normal(0, {})", sd),
          [sd](double z) { return 0.5 * z * z * (1 - 1 / (sd * sd)) - std::log(sd); }};
}

WeightLaw student_target(double nu) {
  const double constant = std::lgamma((nu + 1) / 2) - std::lgamma(nu / 2) - 0.5 * std::log(nu / 2);
  return {fmt::format("Student({})", nu), [nu, constant](double z) {
            return constant - (nu + 1) / 2 * std::log1p(z * z / nu) + 0.5 * z * z;
          }};
}

WeightLaw lognormal_weights(double sd) {
  return {fmt::format("lognormal {}", sd), [sd](double z) { return sd * z - sd * sd / 2; }};
}

/// Bounded weights whose logs have a long lower tail, as when q is much wider than the posterior.
WeightLaw skewed_log_weights(double sd) {
  double mean_weight = 0;
  for (int node = -900; node < 900; ++node) {
    const double z = 0.01 * node;
    mean_weight += 0.01 * std::exp(-std::exp(sd * z) - z * z / 2) / std::sqrt(2 * std::numbers::pi);
  }
  return {fmt::format("minus a lognormal {}", sd),
          [sd, mean_weight](double z) { return -std::exp(sd * z) - std::log(mean_weight); }};
}

struct Chains {
  std::size_t draws = 4000;
  double correlation = 0;       ///< At lag 1 within a chain.
  std::size_t interleaved = 1;  ///< Chains that take turns.
};

/// Shares of the repeats, for the evidence, the ELBO and the bound.
struct Rates {
  std::array<double, 3> reliable{};
  std::array<double, 3> misled{};
};

class WeightsCoverage : public testing::Test {
 protected:
  /// CUELBO_WEIGHTS_REPEATS asks for another number of repeats, and prints the rates.
  Rates measure(const WeightLaw& law, const Chains& chains) {
    const std::string asked = environment("CUELBO_WEIGHTS_REPEATS");
    const int repeats = asked.empty() ? 200 : std::stoi(asked);
    std::vector<WeightsSummary> summaries;
    summaries.reserve(static_cast<std::size_t>(repeats));
    for (int repeat = 0; repeat < repeats; ++repeat)
      summaries.push_back(weights(context_, draw(law, chains)));
    // The bounds' expectations, from many times the draws of one repeat.
    double elbo = 0;
    double bound = 0;
    for (const WeightsSummary& s : summaries) {
      elbo += s.elbo.value / repeats;
      bound += s.iw_bound.value / repeats;
    }
    Rates rates;
    const auto count = [&](std::size_t i, const auto& figure, double truth) {
      if (!figure.reliable) return;
      rates.reliable.at(i) += 1.0 / repeats;
      if (std::abs(figure.value - truth) > 3 * figure.standard_error)
        rates.misled.at(i) += 1.0 / repeats;
    };
    for (const WeightsSummary& s : summaries) {
      count(0, s.log_evidence, 0);
      count(1, s.elbo, elbo);
      count(2, s.iw_bound, bound);
    }
    if (!asked.empty()) {
      fmt::print("{:22} {:6} {:5} {:2}  reliable {:.2f}  misled {:.3f}\n", law.name, chains.draws,
                 chains.correlation, chains.interleaved, fmt::join(rates.reliable, " "),
                 fmt::join(rates.misled, " "));
    }
    return rates;
  }

  Values draw(const WeightLaw& law, const Chains& chains) {
    boost::random::normal_distribution<double> normal;
    const double rho = chains.correlation;
    Values z(chains.draws);
    for (std::size_t i = 0; i < z.size(); ++i) {
      z[i] = normal(random_);
      if (i >= chains.interleaved)
        z[i] = rho * z[i - chains.interleaved] + std::sqrt(1 - rho * rho) * z[i];
    }
    std::ranges::transform(z, z.begin(), law.log_weight);
    return z;
  }

  void expect_seldom_misled(const WeightLaw& law, const Chains& chains) {
    EXPECT_THAT(measure(law, chains).misled, testing::Each(testing::Lt(0.0199)))
        << law.name << ", " << chains.draws << " draws, correlation " << chains.correlation;
  }

  Context context_{{.device = Device::cpu, .threads = 1}};
  std::mt19937_64 random_{1};
};

TEST_F(WeightsCoverage, OfHeavyTails) {
  for (const WeightLaw& law :
       {normal_target(1.5), normal_target(2), normal_target(3), normal_target(10),
        student_target(1), student_target(3), student_target(10), lognormal_weights(2),
        lognormal_weights(3), skewed_log_weights(1.5)}) {
    for (const std::size_t draws : {500, 4000}) expect_seldom_misled(law, {.draws = draws});
  }
}

TEST_F(WeightsCoverage, OfCorrelatedDraws) {
  for (const WeightLaw& law : {lognormal_weights(0.5), normal_target(0.7), normal_target(1.5)}) {
    for (const double correlation : {0.5, 0.9, 0.99, 0.999})
      expect_seldom_misled(law, {.correlation = correlation});
    expect_seldom_misled(law, {.draws = 500, .correlation = 0.8});
    expect_seldom_misled(law, {.correlation = 0.9, .interleaved = 8});
  }
}

TEST_F(WeightsCoverage, ADriftBeneathNoiseIsNotReliable) {
  std::vector<double> log_weights = draw(lognormal_weights(0.5), {});
  ASSERT_TRUE(weights(context_, log_weights).log_evidence.reliable);
  for (std::size_t i = 0; i < log_weights.size(); ++i)
    log_weights[i] += 0.1 * std::sin(static_cast<double>(i) / 600);
  const WeightsSummary drifting = weights(context_, log_weights);
  EXPECT_FALSE(drifting.log_evidence.reliable);
  EXPECT_FALSE(drifting.elbo.reliable);
}

TEST_F(WeightsCoverage, WellBehavedWeightsStayReliable) {
  for (const WeightLaw& law : {normal_target(0.5), normal_target(1.1), normal_target(1.2),
                               lognormal_weights(0.5), lognormal_weights(1)}) {
    const Rates rates = measure(law, {});
    EXPECT_THAT(rates.reliable, testing::Each(testing::Gt(0.95))) << law.name;
    EXPECT_THAT(rates.misled, testing::Each(testing::Lt(0.0199))) << law.name;
  }
  EXPECT_THAT(measure(lognormal_weights(0.5), {.correlation = 0.5}).reliable,
              testing::Each(testing::Gt(0.95)));
}

TEST_F(WeightsCoverage, TheElbosErrorIsThatOfAnAutoregression) {
  const WeightsSummary s =
      weights(context_, draw(lognormal_weights(0.5), {.draws = 400'000, .correlation = 0.9}));
  // (1 + 0.9) / (1 - 0.9). Its estimate from 4,096 blocks has a relative error of about 6%.
  EXPECT_NEAR(s.autocorrelation_time, 19, 4 * 0.06 * 19);
  EXPECT_NEAR(s.elbo.standard_error / (0.5 * std::sqrt(19 / 4e5)), 1, 4 * 0.03);
  EXPECT_TRUE(s.log_evidence.reliable);
  EXPECT_THAT(s.warnings, testing::Contains(testing::HasSubstr("correlated")));
}

}  // namespace
}  // namespace cuelbo::test
