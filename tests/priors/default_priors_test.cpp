// Over the range that real data have, the default priors let the posterior find the truth and the
// true model win.
#include "priors/priors.hpp"

namespace cuelbo::test {
namespace {

class PriorAudit : public PriorsOnCpu {
 protected:
  Fit quick(const Table& table, const std::string& call) {
    return fitted(table, call, {.max_samples = 4096});
  }
  double lead(const Fit& fit, const Table& table, const std::string& rival) {
    return fit.log_evidence.value - quick(table, rival).log_evidence.value;
  }

  /// Within 3.5 posterior sds, which must be under `share` of the truth. A coefficient's truth is
  /// in its column's own units.
  static void expect_finds(const Fit& fit, const std::string& name, double truth,
                           double share = 0.35) {
    const std::vector<Parameter>& parameters = fit.model.parameters;
    const auto own = std::ranges::find(parameters, name, &Parameter::name);
    if (own != parameters.end()) truth *= own->scale;
    const Marginal& m = marginal_of(fit, name);
    EXPECT_NEAR(m.mean, truth, 3.5 * m.sd) << name << " in " << fit.model.call;
    EXPECT_LT(m.sd, share * std::abs(truth)) << name << " in " << fit.model.call;
  }

  Table switching(const Numbers& means, const Numbers& sds, double stay, double unit = 1) {
    std::size_t state = 0;
    return Table().add_numbers("y", Simulator::each(Numbers(240), [&](double) {
                                 if (draw_.uniform() > stay) state = 1 - state;
                                 return unit * (means[state] + sds[state] * draw_.normal());
                               }));
  }

  Simulator draw_{14};
};

TEST_F(PriorAudit, GammaWinsOnTrees) {
  const Table trees = fault_table("trees");
  const Fit gamma = fitted(trees, "gamma(Volume ~ log(Girth) + log(Height))");
  EXPECT_GT(lead(gamma, trees, "gaussian(Volume ~ Girth + Height)"), 12);
  expect_finds(gamma, "shape", 160);
}

TEST_F(PriorAudit, NegbinWinsOnSlightlyOverdispersedCounts) {
  const Table counts = fault_table("overdispersed");
  const Fit negbin = fitted(counts, "negbin(y ~ 1)");
  EXPECT_GT(lead(negbin, counts, "poisson(y ~ 1)"), 8);
  expect_finds(negbin, "phi", 320, 1);
}

TEST_F(PriorAudit, FarStatesKeepTheirOwnSds) {
  const Fit result = quick(fault_table("far_states"), "regimes(y, k=3)");
  expect_finds(result, "sd[1]", 0.73);
  expect_finds(result, "sd[3]", 1.07);
}

TEST_F(PriorAudit, CoverEveryPhi) {
  const Numbers x = draw_.normals(200);
  for (const auto& [mean, phi] : {std::pair(3.0, 0.05), {20, 2}, {500, 100}, {1e6, 1e5}}) {
    const Table table = xy_table(
        x, Simulator::each(x, [&](double) { return draw_.count(mean * draw_.gamma(phi)); }));
    const Fit result = quick(table, "negbin(y ~ 1)");
    expect_finds(result, "phi", phi);
    EXPECT_GT(lead(result, table, "poisson(y ~ 1)"), 5) << phi;
  }
}

TEST_F(PriorAudit, CoverEveryShapeInAnyUnits) {
  const Numbers x = draw_.normals(150);
  for (const auto& [unit, shape] : {std::pair(1e-9, 0.05), {1, 3}, {1e9, 500}, {1e3, 1e8}}) {
    // The slope is six standard errors.
    const double slope = 6 / std::sqrt(150 * shape);
    const Table table = xy_table(x, Simulator::each(x, [&](double at) {
                                   return unit * std::exp(slope * at) * draw_.gamma(shape);
                                 }));
    const Fit result = quick(table, "gamma(y ~ x)");
    expect_finds(result, "shape", shape);
    expect_finds(result, "x", slope);
    EXPECT_GT(lead(result, table, "gamma(y ~ 1)"), 0) << shape;
    // With so little noise the two likelihoods agree, and the priors must not part them.
    if (shape > 100) {
      EXPECT_NEAR(lead(result, table, "gaussian(y ~ x)"), 0, 4) << shape;
    }
  }
}

TEST_F(PriorAudit, CoverEveryWeibullShapeInAnyUnits) {
  const Numbers x = draw_.normals(150);
  for (const auto& [unit, shape] : {std::pair(1e-9, 0.2), {1, 1.5}, {1e9, 40}, {1e3, 1e4}}) {
    const double slope = 6 / std::sqrt(150) / shape;
    const Numbers times = Simulator::each(x, [&](double at) {
      return unit * std::exp(slope * at) * std::pow(draw_.gamma(1), 1 / shape);
    });
    const Table table =
        xy_table(x, Simulator::each(times, [&](double t) { return std::min(t, unit); }))
            .add_numbers("open", Simulator::each(times, [&](double t) { return t > unit; }));
    const Fit result = quick(table, "weibull(y ~ x, censored=open)");
    expect_finds(result, "shape", shape);
    expect_finds(result, "x", slope);
    EXPECT_GT(lead(result, table, "weibull(y ~ 1, censored=open)"), 0) << shape;
  }
}

TEST_F(PriorAudit, CoverEveryBetaPrecisionAndRareShares) {
  const Numbers x = draw_.normals(150);
  for (const auto& [level, phi] : {std::pair(-1.0, 1.5), {1, 50}, {0, 1e7}, {-12, 1e7}}) {
    const double slope = 7 * std::cosh(level / 2) * 2 / std::sqrt(150 * (1 + phi));
    const Table table = xy_table(
        x, Simulator::each(x, [&](double at) {
          const double odds = std::exp(level + slope * at);
          return 1 / (1 + draw_.gamma(phi / (1 + odds)) / draw_.gamma(phi / (1 + 1 / odds)) / odds);
        }));
    const Fit result = quick(table, "beta(y ~ x)");
    expect_finds(result, "phi", phi);
    expect_finds(result, "x", slope);
    EXPECT_GT(lead(result, table, "beta(y ~ 1)"), 0) << phi;
  }
}

TEST_F(PriorAudit, CoverFewAndManyExtraZerosAndAnyDegrees) {
  const Numbers x = draw_.normals(600);
  for (const double zi : {0.03, 0.9}) {
    const Table table =
        xy_table(x, Simulator::each(x, [&](double at) {
                   return draw_.uniform() < zi ? 0 : draw_.count(300 * std::exp(at / 20));
                 }));
    const Fit result = quick(table, "poisson(y ~ x, zero_inflated=true)");
    expect_finds(result, "zi", zi);
    expect_finds(result, "x", 0.05);
  }
  for (const double df : {0.8, 4.0}) {
    const Table table = xy_table(x, Simulator::each(x, [&](double at) {
                                   return at + draw_.normal() / std::sqrt(draw_.gamma(df / 2));
                                 }));
    const Fit result = quick(table, "student(y ~ x, df=unknown)");
    expect_finds(result, "df", df);
    EXPECT_GT(lead(result, table, "gaussian(y ~ x)"), 5) << df;
  }
}

TEST_F(PriorAudit, CoverSteepAndFarClasses) {
  const Numbers x = draw_.normals(1200);
  for (const double slope : {0.4, 25.0}) {
    const Table table =
        xy_table(x, Simulator::each(x, [&](double at) {
                   const double latent = slope * at + std::log(1 / draw_.uniform() - 1);
                   return (latent > -slope ? 1 : 0) + (latent > 1.2 * slope ? 1 : 0);
                 }));
    const Fit result = quick(table, "ordinal(y ~ x)");
    expect_finds(result, "x", slope);
    expect_finds(result, "1|2", 1.2 * slope);
    EXPECT_GT(lead(quick(table, "multinomial(y ~ x)"), table, "multinomial(y ~ 1)"), 5) << slope;
  }
}

TEST_F(PriorAudit, CoverSigmaUpToANearlyPerfectFitInAnyUnits) {
  const Numbers x = Simulator::each(draw_.normals(60), [](double z) { return 1e9 + 1e4 * z; });
  for (const auto& [unit, noise] : {std::pair(1e-12, 1.0), {1e12, 1e-3}, {1, 1e-7}}) {
    const Table table = xy_table(x, Simulator::each(x, [&](double at) {
                                   return unit * (5 + (at - 1e9) / 1e4 + noise * draw_.normal());
                                 }));
    const Fit result = quick(table, "gaussian(y ~ x)");
    expect_finds(result, "sigma", unit * noise);
    expect_finds(result, "x", unit / 1e4);
    EXPECT_GT(lead(result, table, "gaussian(y ~ 1)"), 5) << noise;
  }
}

TEST_F(PriorAudit, CoverNearlyCollinearColumns) {
  Numbers years(31);
  std::iota(years.begin(), years.end(), 1990);
  const Table table = xy_table(years, Simulator::each(years, [&](double year) {
                                 return std::pow(year - 2005, 2) + 20 * draw_.normal();
                               }));
  for (const std::string likelihood : {"gaussian", "student"}) {
    const Fit result = quick(table, likelihood + "(y ~ x + I(x^2))");
    expect_finds(result, "I(x^2)", 1);
    EXPECT_GT(lead(result, table, likelihood + "(y ~ x)"), 10);
  }
}

TEST_F(PriorAudit, StudentsIgnoreAWildOutlier) {
  const Numbers x = draw_.normals(100);
  Numbers y = Simulator::each(x, [&](double at) { return 0.6 * at + draw_.normal(); });
  y[7] = 1e9;
  const Fit result = quick(xy_table(x, y), "student(y ~ x)");
  expect_finds(result, "x", 0.6);
  EXPECT_GT(lead(result, xy_table(x, y), "student(y ~ 1)"), 0);
}

TEST_F(PriorAudit, CoverSteepResponses) {
  const Numbers x = draw_.normals(1500);
  const auto expect_slope = [&](const char* call, double slope,
                                const std::function<double(double)>& y) {
    expect_finds(quick(xy_table(x, Simulator::each(x, y)), call), "x", slope);
  };
  for (const double slope : {3.0, 30.0}) {
    expect_slope("logistic(y ~ x)", slope,
                 [&](double at) { return draw_.uniform() < 1 / (1 + std::exp(-slope * at)); });
    expect_slope("probit(y ~ x)", slope, [&](double at) { return draw_.normal() < slope * at; });
  }
  expect_slope("poisson(y ~ x)", 8, [&](double at) { return draw_.count(std::exp(8 * at - 16)); });
}

TEST_F(PriorAudit, StayNarrowUnderSeparation) {
  const Numbers x = draw_.normals(50);
  const Table table = xy_table(x, Simulator::each(x, [](double at) { return at > 0; }));
  EXPECT_EQ(make_model(table, "logistic(y ~ x)").info().parameters[1].prior, "Normal(0, 2.5)");
}

TEST_F(PriorAudit, CoverRareEventsAndOffsets) {
  const Numbers x = draw_.normals(30);
  const Table table =
      xy_table(x, Simulator::each(x, [&](double at) { return draw_.count(3 * std::exp(at)); }))
          .add_numbers("n", Numbers(30, 1e7));
  const Fit binomial = quick(table, "logistic(y ~ x, trials=n)");
  expect_finds(binomial, "x", 1);
  // For events this rare the two likelihoods agree.
  EXPECT_NEAR(lead(binomial, table, "poisson(y ~ x + offset(log(n)))"), 0, 0.5);
  EXPECT_NEAR(lead(binomial, table, "logistic(y ~ x + offset(log(n)), trials=n)"), 0, 0.1);
}

TEST_F(PriorAudit, CoverEveryTau) {
  for (const auto& [likelihood, unit, tau] : {std::tuple("gaussian", 1e-6, 0.7),
                                              {"gaussian", 1e6, 1000},
                                              {"poisson", 1, 0.2},
                                              {"poisson", 1, 2.5}}) {
    Numbers groups;
    Numbers y;
    for (int group = 0; group < 25; ++group) {
      const double effect = tau * draw_.normal();
      for (int row = 0; row < 4; ++row) {
        groups.push_back(group);
        y.push_back(unit == 1 ? draw_.count(100 * std::exp(effect))
                              : unit * (effect + draw_.normal() / 2));
      }
    }
    const Table table = xy_table(groups, y);
    const Fit result = fitted(table, fmt::format("{}(y ~ (1 | x), effects=integrated)", likelihood),
                              {.max_samples = 1024});
    expect_finds(result, "tau", unit * tau);
    EXPECT_GT(lead(result, table, fmt::format("{}(y ~ 1)", likelihood)), 5);
  }
}

TEST_F(PriorAudit, CoverEveryKindOfRegime) {
  struct Case {
    Numbers means;
    Numbers sds;
    double stay;
    double unit;
  };
  for (const auto& [means, sds, stay, unit] :
       {Case{{0, 1e4}, {1, 3}, 0.95, 1e-6}, Case{{0, 0}, {1, 1000}, 0.95, 1e6},
        Case{{0, 6}, {1, 2}, 0.1, 1}}) {
    const Table table = switching(means, sds, stay, unit);
    const Fit result = quick(table, "regimes(y)");
    expect_finds(result, "sd[1]", unit * sds[0]);
    expect_finds(result, "sd[2]", unit * sds[1]);
    expect_finds(result, "move[1,2]", 1 - stay, 0.6);
    EXPECT_GT(lead(result, table, "regimes(y, k=1)"), 10);
  }
}

TEST_F(PriorAudit, NoRegimeCollapsesOntoZeros) {
  const Numbers y = Simulator::each(Numbers(300), [&, row = 0](double) mutable {
    const double sd = row++ / 50 % 2 == 0 ? 1 : 4;
    return draw_.uniform() < 0.2 ? 0 : sd * draw_.normal();
  });
  expect_finds(quick(Table().add_numbers("y", y), "regimes(y)"), "sd[1]", std::sqrt(0.8));
}

TEST_F(PriorAudit, CoverVolatilityThatHardlyPersists) {
  for (const auto& [phi, sigma] : {std::pair(0.0, 1.2), {0.97, 0.3}}) {
    double h = 0;
    const Table table = Table().add_numbers("y", Simulator::each(Numbers(500), [&](double) {
                                              h = phi * h + sigma * draw_.normal();
                                              return 1e-4 * std::exp(h / 2) * draw_.normal();
                                            }));
    const Fit result = fitted(table, "volatility(y)", {.max_samples = 2048});
    EXPECT_NEAR(marginal_of(result, "phi").mean, phi, 3 * marginal_of(result, "phi").sd);
    expect_finds(result, "sigma", sigma);
    EXPECT_GT(lead(result, table, "normal(y)"), 5);
  }
}

TEST_F(PriorAudit, FarClustersKeepTheirOwnSize) {
  for (const double distance : {8.0, 1e4}) {
    const Numbers y = Simulator::each(Numbers(200), [&, row = 0](double) mutable {
      return distance * (row++ % 2) + draw_.normal();
    });
    const Fit result = quick(xy_table(draw_.normals(200), y), "mixture(x + y, k=2)");
    // A variance from 100 rows has a standard error of sqrt(2 / 100).
    for (const double variance : result.table("components").numbers("covariance[y,y]"))
      EXPECT_NEAR(variance, 1, 3.5 * std::sqrt(0.02)) << distance;
  }
}

/// Of negbin(y ~ 1) under the default priors, by quadrature.
double negbin_evidence(const Numbers& y) {
  const auto n = static_cast<double>(y.size());
  const double total = std::reduce(y.begin(), y.end());
  const double level = std::log((total + 0.5) / n);
  const double rate =
      0.02 / (1 + std::sqrt(std::inner_product(y.begin(), y.end(), y.begin(), 0.0)));
  const auto given_phi = [&](double t) {
    const double phi = std::exp(t);
    double sum = 0.1 * std::log(rate * phi) - rate * phi - std::lgamma(0.1);
    for (const double count : y)
      sum += std::lgamma(count + phi) - std::lgamma(phi) - std::lgamma(count + 1) - count * t;
    const auto joint = [&](double b) {
      return total * b - (total + n * phi) * std::log1p(std::exp(b - t)) -
             0.5 * std::pow((b - level) / 2.5, 2);
    };
    return sum + log_integral(joint, level - 1, level + 1, 400) -
           std::log(2.5 * std::sqrt(2 * std::numbers::pi));
  };
  return log_integral(given_phi, -3, 14, 170);
}

using PoissonLimit = OnPlatform;

TEST_P(PoissonLimit, NegbinStaysReliableOnTheWayThere) {
  Simulator draw(5);
  for (const double phi : {1e12, 1e12, 20.0, 14.0, 12.0, 10.0, 10.0, 8.0}) {
    const Numbers y = Simulator::each(Numbers(slow() ? 20 : 80),
                                      [&](double) { return draw.count(6 * draw.gamma(phi)); });
    const std::optional<std::int64_t> most = slow() ? std::optional(2048) : std::nullopt;
    const Model model = make_model(Table().add_numbers("y", y), "negbin(y ~ 1)");
    expect_evidence(fit(context(), model, {.max_samples = most}).log_evidence, negbin_evidence(y));
    if (slow()) break;
  }
}

TEST_P(PoissonLimit, PoissonWinsNarrowlyOnItsOwnCountsOfAnySize) {
  if (slow()) GTEST_SKIP() << "it takes too long in a simulator";
  Simulator draw(6);
  double total = 0;
  for (const double mean : {0.3, 5.0, 1e3, 1e6}) {
    const Table table = Table().add_numbers(
        "y", Simulator::each(Numbers(50), [&](double) { return draw.count(mean); }));
    const Comparison both =
        compare(context(), make_models(table, {"poisson(y ~ 1)", "negbin(y ~ 1)"}));
    EXPECT_TRUE(both.reliable) << mean;
    const double lead =
        both.models[0].fit.log_evidence.value - both.models[1].fit.log_evidence.value;
    EXPECT_LT(lead, 3) << mean;
    total += lead;
  }
  EXPECT_GT(total, 0);
}

INSTANTIATE_TEST_SUITE_P(On, PoissonLimit, testing::ValuesIn(platforms()), platform_name);

}  // namespace
}  // namespace cuelbo::test
