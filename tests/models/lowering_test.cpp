// The fused kernels against the traced graph of the same formula.
#include "models/regression/lowering.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <numbers>
#include <numeric>

#include "estimate/points.hpp"
#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"
#include "support/specs.hpp"

namespace cuelbo::test {
namespace {

/// The last group has one row.
constexpr auto kGroupOfRow = std::to_array<double>({0, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 2});

Table table_for(const Variant& variant) {
  const PlainRegression r = random_regression(variant, kGroupOfRow.size(), 1);
  Table table;
  table.add_numbers("y", r.y).add_numbers("x", r.x).add_numbers("o", r.offset);
  table.add_numbers("g", {kGroupOfRow.begin(), kGroupOfRow.end()});
  if (variant.trials) table.add_numbers("n", r.trials);
  return table;
}

std::string call_for(const Variant& variant, std::string_view rest) {
  return fmt::format("{}(y ~ x + offset(o){}{})", name(variant.likelihood), rest,
                     variant.trials ? ", trials=n" : "");
}

Model graph_of(const Table& table, const std::string& call) {
  return detail::lower_regression(detail::specify_regressions(table, {call}, {})[0]);
}

class Lowering : public OnPlatform {
 protected:
  detail::PointValues at(const Model& model, const Values& points) {
    return detail::evaluate_points(context().session(), model, Values(model.dim()), points, true);
  }

  static void expect_close(double fused, double graph) {
    EXPECT_NEAR(fused, graph, (single() ? 2e-5 : 1e-10) * (10 + std::abs(fused)));
  }

  void expect_same_density(const Table& table, const std::string& call) {
    SCOPED_TRACE(call);
    const Model fused = make_model(table, call);
    const Values points = random_approximation(Family::mean_field, fused.dim(), 1).draw(4, 7);
    const detail::PointValues a = at(fused, points);
    const detail::PointValues b = at(graph_of(table, call), points);
    for (std::size_t i = 0; i < 4; ++i) expect_close(a.log_densities.at(i), b.log_densities.at(i));
    for (std::size_t i = 0; i < points.size(); ++i)
      expect_close(a.gradients.at(i), b.gradients.at(i));
  }

  void expect_same_evidence(const Model& fused, const Model& graph) {
    SCOPED_TRACE(fused.info().call);
    const Evidence a = fit(context(), fused, {.k = 1, .target_error = 0.02}).log_evidence;
    const Evidence b =
        fit(context(), graph, {.seed = 1, .k = 1, .target_error = 0.02}).log_evidence;
    EXPECT_NEAR(a.value, b.value, 4 * std::hypot(a.standard_error, b.standard_error));
    EXPECT_LT(b.standard_error, 0.05);
  }
};

/// What takes many draws, and is the same on every back end.
class LoweringOnCpu : public Lowering {};

TEST_P(Lowering, EveryLikelihoodHasTheGraphsDensityAndGradient) {
  for (const Variant& variant : kVariants) {
    std::string stated = "x=student_t(3, 1, 2), Intercept=normal(1, 3)";
    for (const detail::Extra& extra : detail::traits_of(variant.likelihood).extras)
      stated += fmt::format(", {}=inverse_gamma(2, 3)", extra.name);
    expect_same_density(table_for(variant), call_for(variant, ""));
    expect_same_density(table_for(variant),
                        call_for(variant, " + x:factor(g), priors=c(" + stated + ")"));
  }
}

TEST_P(Lowering, EveryFormOfPriorHasTheGraphsDensityAndGradient) {
  const Table table = table_for({Likelihood::gaussian});
  for (const char* call :
       {"gaussian(y ~ x, priors=c(x=laplace(1, 2), Intercept=logistic(0, 2), "
        "sigma=half_cauchy(2)))",
        "gaussian(y ~ 0 + x, priors=c(sigma=log_normal(1, 2)), standardize=false)",
        "gaussian(y ~ x + g, prior=g, standardize=false)", "gaussian(y ~ 1, prior=g)"})
    expect_same_density(table, call);
}

// The effects are independent given the rest, so each is integrated on a grid with the others at 0.
// The integral's gradient is the mean of the graph's over that grid.
TEST_P(Lowering, IntegratedEffectsHaveTheIntegralOfTheGraph) {
  constexpr std::size_t kSteps = 141;
  constexpr double kStep = 0.1;
  for (const Variant& variant : kVariants) {
    const std::string call = call_for(variant, " + (1 | g), priors=c(x=cauchy(0, 1)), {}");
    SCOPED_TRACE(call);
    const Table table = table_for(variant);
    const Model fused = make_model(table, fmt::format(fmt::runtime(call), "nodes=101"));
    const Model joint = make_model(table, fmt::format(fmt::runtime(call), "effects=joint"));
    Values point{0.25, -0.25, -1};
    point.resize(joint.dim());
    const detail::PointValues origin = at(joint, point);
    double log_density = origin.log_densities[0];
    Values gradient = origin.gradients;
    for (std::size_t effect = fused.dim(); effect < joint.dim(); ++effect) {
      Values grid;
      for (std::size_t i = 0; i < kSteps; ++i) {
        grid.insert(grid.end(), point.begin(), point.end());
        grid[i * point.size() + effect] = kStep * (static_cast<double>(i) - (kSteps - 1) / 2.0);
      }
      const detail::PointValues along = at(joint, grid);
      Values weights = along.log_densities;
      for (double& weight : weights) weight = std::exp(weight - origin.log_densities[0]);
      const double total = std::reduce(weights.begin(), weights.end());
      log_density += std::log(kStep * total);
      for (std::size_t i = 0; i < grid.size(); ++i) {
        const std::size_t j = i % point.size();
        gradient[j] +=
            weights[i / point.size()] / total * (along.gradients[i] - origin.gradients[j]);
      }
    }
    point.resize(fused.dim());
    const detail::PointValues ours = at(fused, point);
    const double tolerance = single() ? 1e-3 : 1e-6;
    EXPECT_NEAR(ours.log_densities[0], log_density, tolerance);
    for (std::size_t j = 0; j < fused.dim(); ++j)
      EXPECT_NEAR(ours.gradients[j], gradient[j], tolerance) << j;
  }
}

TEST_P(LoweringOnCpu, EveryLikelihoodHasTheGraphsEvidence) {
  for (const Variant& variant : kVariants) {
    const Table table = table_for(variant);
    const std::string plain = call_for(variant, ", priors=c(x=student_t(5, 0, 1))");
    expect_same_evidence(make_model(table, plain), graph_of(table, plain));
    const auto grouped = [&](const std::string& form) {
      return make_model(
          table, call_for(variant, " + (1 | g), priors=c(tau=gamma(4, 12)), effects=" + form));
    };
    expect_same_evidence(grouped("integrated"), grouped("joint"));
  }
}

// With groups of m rows and no slopes, the coefficients and effects integrate out on paper.
TEST_P(LoweringOnCpu, AGPriorWithGroupsHasItsBayesFactor) {
  constexpr double kLevels = 4;
  constexpr double kEach = 3;
  constexpr double kRows = kLevels * kEach;
  // The groups' means are -1, 0, 0 and 1, and each group's rows are 1 apart.
  constexpr double kWithin = 2 * kLevels;
  constexpr double kBetween = 2 * kEach;
  Table table;
  table.add_numbers("y", {-2, -1, 0, -1, 0, 1, -1, 0, 1, 0, 1, 2})
      .add_numbers("g", {1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4});
  const auto log_likelihood = [&](double log_sigma, double tau) {
    const double noise = std::exp(2 * log_sigma);
    const double of_means = noise + kEach * tau * tau;
    return -0.5 * ((kRows - kLevels) * std::log(noise) + (kLevels - 1) * std::log(of_means) +
                   kWithin / noise + kBetween / of_means);
  };
  const double scale = 2.5 * std::sqrt((kWithin + kBetween) / (kRows - 1));
  const auto log_joint = [&](const Values& z) {
    return log_likelihood(z[0], z[1]) - 0.5 * std::pow(z[1] / scale, 2) -
           std::log(scale * std::sqrt(std::numbers::pi / 2));
  };
  const double truth =
      log_integral(log_joint, {-3, 0}, {4, 20}, 400) -
      log_integral([&](const Values& z) { return log_likelihood(z[0], 0); }, {-3}, {4}, 400);
  const Fit f = fit(context(), make_model(table, "gaussian(y ~ (1 | g), prior=g)"),
                    {.k = 1, .target_error = 0.01});
  EXPECT_TRUE(f.log_evidence.reliable);
  EXPECT_NEAR(f.log_evidence.value, truth, 4 * f.log_evidence.standard_error);
  EXPECT_EQ(f.posterior.back().name, "g[4]");
}

TEST(JointEffects, RefuseTheOptionsOfQuadrature) {
  const auto refusal = [](const char* call) {
    return error_from([&] { return make_model(table_for({Likelihood::gaussian}), call); });
  };
  EXPECT_THAT(refusal("gaussian(y ~ (1 | g), effects=joint, nodes=5)"),
              testing::HasSubstr("no use"));
  EXPECT_THAT(refusal("gaussian(y ~ (1 | g), effects=centred, prior=g)"),
              testing::HasSubstr("only be joint"));
}

INSTANTIATE_TEST_SUITE_P(, Lowering, testing::ValuesIn(platforms()), platform_name);
INSTANTIATE_TEST_SUITE_P(, LoweringOnCpu, testing::Values(Platform{Device::cpu, Precision::f64}),
                         platform_name);

}  // namespace
}  // namespace cuelbo::test
