#include <numbers>

#include "latent/latent.hpp"

namespace cuelbo::test {
namespace {

constexpr const char* kFaithfulPrior =
    "mean_prior=c(3.5, 70), mean_weight=1, degrees=2, covariance_prior=c(1, 100)";

TEST_P(Latent, NewcombReachesTheClosedFormOptimum) {
  const auto truth = truth_for("newcomb");
  const Fit f =
      fitted(table_of("newcomb"), "normal(y, mean_prior=0, mean_weight=0.01, shape=1, rate=1)");
  EXPECT_TRUE(f.converged());
  expect_never_falls(f.trace);
  EXPECT_LT(f.trace.front(), f.trace.back() - 0.1);
  EXPECT_NEAR(f.elbo.value, truth["cavi"]["elbo"], 1e-9);
  EXPECT_NEAR(f.log_evidence.value, truth["log_evidence"], 1e-9);
  for (const char* name : {"mu_mean", "mu_variance", "tau_shape", "tau_rate"})
    EXPECT_NEAR(f.table("factors").numbers(name)[0], truth["cavi"][name], 1e-5) << name;
  const Figure& sampled = part_of(f.bounds, "elbo_by_monte_carlo");
  EXPECT_NEAR(sampled.value, f.elbo.value, 4 * sampled.standard_error);
  const double a = truth["posterior"]["a"];
  EXPECT_NEAR(f.posterior.at(1).mean,
              std::sqrt(truth["posterior"]["b"].get<double>()) *
                  std::exp(std::lgamma(a - 0.5) - std::lgamma(a)),
              1e-9);
}

TEST_P(Latent, FaithfulMatchesScikitLearn) {
  const auto truths = truth_for("faithful");
  for (const auto& truth : truths["fits"]) {
    const std::size_t k = truth["settings"]["n_components"];
    if (slow() && (k > 2 || single())) continue;
    const Fit f = fitted(
        table_of("faithful"),
        fmt::format("mixture(eruptions + waiting, k={}, weight_prior={}, {})", k,
                    truth["settings"]["weight_concentration_prior"].get<double>(), kFaithfulPrior));
    EXPECT_TRUE(f.converged());
    expect_never_falls(f.trace);
    EXPECT_NEAR(f.elbo.value, truth["elbo"], 1e-5);
    EXPECT_FALSE(f.log_evidence.lower_bound);
    const Table& ours = f.table("components");
    for (std::size_t c = 0; c < k; ++c) {
      EXPECT_NEAR(ours.numbers("weight")[c], truth["weights"][c], 1e-5);
      EXPECT_NEAR(ours.numbers("mean[waiting]")[c], truth["means"][c][1], 1e-5);
      EXPECT_NEAR(ours.numbers("covariance[eruptions,waiting]")[c], truth["covariances"][c][0][1],
                  1e-5);
    }
  }
}

// Draws every factor from the reported tables, and uses textbook densities.
TEST_P(LatentOnCpu, MonteCarloConfirmsFaithfulsElbo) {
  const Table data = table_of("faithful");
  const Fit f = fitted(data, fmt::format("mixture(eruptions + waiting, k=2, {})", kFaithfulPrior));
  using Symmetric = std::array<double, 3>;  // xx, xy, yy
  const auto determinant = [](const Symmetric& m) { return m[0] * m[2] - m[1] * m[1]; };
  const auto log_density = [&](double x, double y, const Symmetric& p, double weight) {
    return 0.5 * std::log(determinant(p)) + std::log(weight / (2 * std::acos(-1))) -
           0.5 * weight * (p[0] * x * x + 2 * p[1] * x * y + p[2] * y * y);
  };
  const auto log_wishart = [&](const Symmetric& p, const Symmetric& scatter, double nu) {
    return 0.5 * ((nu - 3) * std::log(determinant(p)) + nu * std::log(determinant(scatter) / 4) -
                  p[0] * scatter[0] - 2 * p[1] * scatter[1] - p[2] * scatter[2] -
                  std::log(std::acos(-1))) -
           std::lgamma(nu / 2) - std::lgamma((nu - 1) / 2);
  };
  std::mt19937_64 engine(1);
  std::normal_distribution<double> normal;
  const auto gamma = [&](double shape) { return std::gamma_distribution<double>(shape)(engine); };
  const auto own = [&](const char* name, std::size_t c) {
    return f.table("components").numbers(name)[c];
  };
  Values weights(4000);
  for (double& l : weights) {
    const std::array shares{gamma(own("concentration", 0)), gamma(own("concentration", 1))};
    std::array<Symmetric, 2> precisions{};
    std::array<std::array<double, 2>, 2> means{};
    l = -std::lgamma(own("concentration", 0) + own("concentration", 1));
    for (std::size_t c = 0; c < 2; ++c) {
      const double nu = own("degrees", c);
      const Symmetric s{nu * own("covariance[eruptions,eruptions]", c),
                        nu * own("covariance[eruptions,waiting]", c),
                        nu * own("covariance[waiting,waiting]", c)};
      // The covariance as a variance of x, a regression of y on x, and its residual variance.
      const double of_x = s[0] / (2 * gamma((nu - 1) / 2));
      const double rest = determinant(s) / s[0] / (2 * gamma(nu / 2));
      const double slope = s[1] / s[0] + std::sqrt(rest / s[0]) * normal(engine);
      const Symmetric& p =
          precisions[c] = {1 / of_x + slope * slope / rest, -slope / rest, 1 / rest};
      const double dx = std::sqrt(of_x / own("mean_weight", c)) * normal(engine);
      const double dy = slope * dx + std::sqrt(rest / own("mean_weight", c)) * normal(engine);
      means[c] = {own("mean[eruptions]", c) + dx, own("mean[waiting]", c) + dy};
      l += log_wishart(p, {1, 0, 100}, 2) + log_density(means[c][0] - 3.5, means[c][1] - 70, p, 1) -
           log_wishart(p, s, nu) - log_density(dx, dy, p, own("mean_weight", c)) +
           std::lgamma(own("concentration", c)) -
           (own("concentration", c) - 1) * std::log(shares[c] / (shares[0] + shares[1]));
    }
    const std::array chances{&f.table("rows").numbers("p1"), &f.table("rows").numbers("p2")};
    for (std::size_t row = 0; row < data.rows(); ++row) {
      const std::size_t c = std::bernoulli_distribution((*chances[1])[row])(engine) ? 1 : 0;
      l += std::log(shares[c] / (shares[0] + shares[1]) / (*chances[c])[row]) +
           log_density(data.numbers("eruptions")[row] - means[c][0],
                       data.numbers("waiting")[row] - means[c][1], precisions[c], 1);
    }
  }
  const Estimate sampled = cuelbo::weights(context(), weights).elbo;
  EXPECT_NEAR(sampled.value, f.elbo.value, 4 * sampled.standard_error);
  EXPECT_LT(sampled.standard_error, 0.02);
}

/// But for the covariance_prior's value.
constexpr const char* kLinePrior = "mean_prior=0, mean_weight=0.05, degrees=10, covariance_prior";

/// Of the rows in one component, under that prior.
double log_marginal(double scatter, double n, double sum, double squares) {
  return std::lgamma(5 + n / 2) - std::lgamma(5) + 5 * std::log(scatter) -
         (5 + n / 2) * std::log(scatter + squares - sum * sum / (n + 0.05)) +
         0.5 * std::log(0.05 / (n + 0.05)) - n / 2 * std::log(std::acos(-1));
}

/// p(y | k), under that prior.
double sum_over_labellings(const Values& y, int k, double scatter) {
  double total = 0;
  for (int labelling = 0; labelling < std::pow(k, y.size()); ++labelling) {
    std::vector<std::array<double, 3>> sums(static_cast<std::size_t>(k));
    for (int digits = labelling; const double value : y) {
      auto& own = sums.at(static_cast<std::size_t>(std::exchange(digits, digits / k) % k));
      own = {own[0] + 1, own[1] + value, own[2] + value * value};
    }
    double log_joint = std::lgamma(k) - std::lgamma(k + static_cast<double>(y.size()));
    for (const auto& [n, sum, squares] : sums)
      log_joint += std::lgamma(n + 1) + log_marginal(scatter, n, sum, squares);
    total += std::exp(log_joint);
  }
  return total;
}

/// log p(y | k = 2) for `copies` rows at each value, by how many of each are in the first
/// component.
double log_sum_over_counts(const Values& values, int copies, double scatter) {
  const double rows = copies * static_cast<double>(values.size());
  Values logs;
  for (int counts = 0; counts < std::pow(copies + 1, values.size()); ++counts) {
    std::array<std::array<double, 3>, 2> sums{};
    double log_joint = -std::lgamma(2 + rows);
    for (int digits = counts; const double value : values) {
      double n = std::exchange(digits, digits / (copies + 1)) % (copies + 1);
      log_joint += std::lgamma(copies + 1) - std::lgamma(n + 1) - std::lgamma(copies - n + 1);
      for (auto& own : sums) {
        own = {own[0] + n, own[1] + n * value, own[2] + n * value * value};
        n = copies - n;
      }
    }
    for (const auto& [n, sum, squares] : sums)
      log_joint += std::lgamma(n + 1) + log_marginal(scatter, n, sum, squares);
    logs.push_back(log_joint);
  }
  const double peak = std::ranges::max(logs);
  double total = 0;
  for (const double l : logs) total += std::exp(l - peak);
  return peak + std::log(total);
}

TEST_P(LatentOnCpu, AMixtureSumsOverK) {
  const Values y{-2.9, -2.1, -1.6, -0.2, 0.5, 0.9, 2.2, 3.4};
  Values given_k;
  for (int k = 1; k <= 4; ++k) given_k.push_back(sum_over_labellings(y, k, 8));
  const double total = std::accumulate(given_k.begin(), given_k.end(), 0.0);
  const Fit f =
      fitted(Table().add_numbers("y", y), fmt::format("mixture(y, max_k=4, {}=8)", kLinePrior));
  EXPECT_TRUE(f.log_evidence.reliable && f.tuned.empty());
  EXPECT_LT(f.log_evidence.standard_error, 0.03);
  EXPECT_NEAR(f.log_evidence.value, std::log(total / 4), 4 * f.log_evidence.standard_error);
  for (std::size_t k = 1; k <= 4; ++k) {
    const Figure& chance = part_of(f.figures, fmt::format("probability of k = {}", k));
    EXPECT_NEAR(chance.value, given_k[k - 1] / total, 4 * chance.standard_error) << k;
  }
}

TEST_P(LatentOnCpu, SpareComponentsFindClustersThatFewerMiss) {
  const Fit f = fitted(read_table(data_file("../tests/faults/parallel_clusters.csv")),
                       "mixture(a + b)", {.max_samples = 2048});
  EXPECT_EQ(f.table("components").rows(), 3);
  // The bound at the planted labels, and the prior probability of k = 3.
  EXPECT_GT(f.log_evidence.value, -3043.16 - std::log(10));
}

TEST_P(Latent, AMixturesEvidenceIsTheSumOverEveryLabelling) {
  const Values y{-6.3, -5.2, -6.9, -5.8, 0.4, -0.6, 0.1, 5.5, 6.4, 6.1};
  const double total = sum_over_labellings(y, 3, 3);
  const Fit f = fitted(Table().add_numbers("y", y),
                       fmt::format("mixture(y, k=3, starts=2, {}=3)", kLinePrior));
  EXPECT_TRUE(f.log_evidence.reliable);
  EXPECT_NEAR(f.log_evidence.value, std::log(total), 1e-4 + 4 * f.log_evidence.standard_error);
  EXPECT_NEAR(f.elbo.value + std::log(6), std::log(total), 0.01);
}

TEST_P(LatentOnCpu, OneComponentIsTheNormalModel) {
  const Comparison c =
      compare(context(),
              make_models(table_of("newcomb"), {"normal(y)", "mixture(y, k=1)", "student(y ~ 1)"}));
  EXPECT_NEAR(c.models[0].fit.log_evidence.value, c.models[1].fit.elbo.value, 1e-9);
  EXPECT_NEAR(c.models[0].fit.log_evidence.value, c.models[1].fit.log_evidence.value, 1e-9);
  EXPECT_EQ(c.models[2].rank, 1);
}

TEST_P(LatentOnCpu, AMixtureFindsThePlantedKInAnyUnits) {
  Values a = normals(9000, 1);
  Values b = normals(9000, 2);
  for (std::size_t i = 0; i < a.size(); ++i) (i % 2 == 0 ? a : b)[i] += i % 4 < 2 ? 7 : -7;
  const Table table = Table().add_numbers("a", a).add_numbers("b", b);
  const Fit f = fitted(table, "mixture(., max_k=5, starts=3)");
  const Figure& chance = part_of(f.figures, "probability of k = 4");
  // It is not certain: an empty fifth component alone has a chance of 1%.
  EXPECT_GT(chance.value + 4 * chance.standard_error, 0.95);
  const Figure& spare = part_of(f.figures, "probability of k = 5");
  EXPECT_NEAR(chance.value + spare.value, 1, 0.001);
  EXPECT_LT(part_of(f.bounds, "k = 5, with relabellings").value,
            part_of(f.bounds, "k = 4, with relabellings").value);
  EXPECT_TRUE(f.log_evidence.reliable);
  const Values& component = f.table("rows").numbers("component");
  for (std::size_t i = 4; i < a.size(); i += 7) EXPECT_EQ(component[i], component[i % 4]);
  EXPECT_NEAR(fitted(table, "mixture(I(a * 1000 + 1e7) + b, k=4)").elbo.value,
              f.elbo.value + std::log(5) - 9000 * std::log(1000), 1e-4);
}

TEST_P(Latent, SpareComponentsReturnToTheirPrior) {
  Values a(20);
  std::fill_n(a.begin(), 10, 4);
  Values b(20);
  std::fill_n(b.begin(), 10, 1);
  const Fit f =
      fitted(Table().add_numbers("a", a).add_numbers("b", b), "mixture(a + b, k=5, starts=2)");
  expect_never_falls(f.trace);
  const Table& c = f.table("components");
  for (std::size_t k = 0; k < 5; ++k) {
    EXPECT_GT(c.numbers("covariance[a,a]")[k] * c.numbers("covariance[b,b]")[k],
              std::pow(c.numbers("covariance[a,b]")[k], 2));
    EXPECT_NEAR(c.numbers("concentration")[k], k < 2 ? 11 : 1, 1e-9);
  }
  EXPECT_NEAR(c.numbers("mean[a]")[4], 2, 1e-9);
  EXPECT_GT(f.log_evidence.value, f.elbo.value);
}

TEST_P(LatentOnCpu, ComponentsThatOverlapOrAreEmptyGetATrueEvidence) {
  const Values y{-2.9, -2.1, -1.6, -0.2, 0.5, 0.9, 2.2, 3.4};
  for (const auto& [k, scatter] : {std::pair{2, 8}, {3, 2}, {4, 30}}) {
    const Fit f = fitted(Table().add_numbers("y", y),
                         fmt::format("mixture(y, k={}, {}={})", k, kLinePrior, scatter));
    EXPECT_TRUE(f.log_evidence.reliable && f.figures.empty()) << k;
    EXPECT_LT(f.log_evidence.standard_error, 0.03) << k;
    EXPECT_NEAR(f.log_evidence.value, std::log(sum_over_labellings(y, k, scatter)),
                4 * f.log_evidence.standard_error)
        << k;
  }
}

// Either end may have a component to itself, and no chain can walk from the one mode to the other.
TEST_P(LatentOnCpu, ModesThatLieApartAreAllCounted) {
  constexpr int kCopies = 30;
  const Values values{-12, 0, 12.1};
  Values y;
  for (const double value : values) y.insert(y.end(), kCopies, value);
  const double truth = log_sum_over_counts(values, kCopies, 3);
  for (const std::uint64_t seed : {0U, 1U}) {
    const Fit f =
        fitted(Table().add_numbers("y", y),
               fmt::format("mixture(y, k=2, starts=1, {}=3)", kLinePrior), {.seed = seed});
    EXPECT_TRUE(f.log_evidence.reliable);
    EXPECT_LT(f.log_evidence.standard_error, 0.03);
    EXPECT_NEAR(f.log_evidence.value, truth, 4 * f.log_evidence.standard_error);
    EXPECT_THAT(f.notes, Contains(HasSubstr("nearly as good: 1.")));
  }
}

TEST_P(LatentOnCpu, FewComponentsShareManyClustersInTheBestWay) {
  const Table table = read_table(data_file("../tests/faults/many_clusters.csv"));
  constexpr double kAtPlantedLabels = -817.46;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const bool sums = seed % 4 == 3;
    const Fit f = fitted(table, sums ? "mixture(a + b, max_k=2)" : "mixture(a + b, k=2)",
                         {.seed = seed, .max_samples = 2048});
    EXPECT_TRUE(f.log_evidence.reliable) << seed;
    EXPECT_GT(f.log_evidence.value, kAtPlantedLabels - (sums ? std::log(2) : 0)) << seed;
  }
}

// A ring of even clusters can be cut into arcs in thousands of ways that are nearly as good.
TEST_P(LatentOnCpu, TooManyModesToListLeaveOnlyABound) {
  constexpr double kTurn = 2 * std::numbers::pi / 45;
  Values a = normals(360, 1);
  Values b = normals(360, 2);
  for (std::size_t i = 0; i < a.size(); ++i) {
    a[i] += 200 * std::cos(kTurn * static_cast<double>(i));
    b[i] += 200 * std::sin(kTurn * static_cast<double>(i));
  }
  const Fit f = fitted(Table().add_numbers("a", a).add_numbers("b", b),
                       "mixture(a + b, k=10, degrees=20, covariance_prior=c(1000, 1000))",
                       {.max_samples = 2048});
  EXPECT_TRUE(f.log_evidence.lower_bound);
  EXPECT_THAT(f.findings, Contains(testing::Field(&Finding::code, "modes_remain")));
}

TEST_P(LatentOnCpu, BadConjugateInputNamesItsCause) {
  EXPECT_THAT(refusal(table_of("faithful"), "normal(eruptions + waiting)"),
              HasSubstr("put a sum inside I()"));
  const Table t = Table()
                      .add_numbers("a", {1, 2, 4})
                      .add_numbers("same", {3, 3, 3})
                      .add_text("t", {"x", "y", "z"});
  for (const auto& [call, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"mixture(a, k=4)", "more components (4) than rows (3)"},
           {"mixture(a + same, k=2)", "'same' is constant"},
           {"mixture(a + t, k=2)", "is text"},
           {"mixture(a, k=1.5)", "whole number"},
           {"mixture(a, k=0)", "from 1 to 256"},
           {"mixture(a ~ same)", "takes no '~'"},
           {"mixture(a:same)", "joined by '+'"},
           {"mixture(a, kk=2)", "did you mean 'k'"},
           {"mixture(a, mean_prior=c(1, 2))", "must be a number"},
           {"mixture(a, covariance_prior=-1)", "positive definite"},
           {"normal(same)", "'same' is constant"},
           {"normal(a ~ 1)", "gaussian(y ~ a)"},
           {"normal(a, rate=x)", "must be a number"},
           {"gaussian(a ~ 1, nodes=5)", "needs a (1 | g)"}}) {
    EXPECT_THAT(refusal(t, call), HasSubstr(cause)) << call;
  }
  EXPECT_THAT(refusal(t, "normal(a)", {.family = Family::flow}), HasSubstr("takes no family"));
  EXPECT_THAT(error_from([&] {
                return estimate(context(), make_model(t, "normal(a)"), fitted(t, "normal(a)").q);
              }),
              HasSubstr("only fit and compare"));
  EXPECT_THAT(error_from([&] { return sweep_subsets(context(), t, {"mixture(a)"}); }),
              HasSubstr("list other models with --models"));
}

}  // namespace
}  // namespace cuelbo::test
