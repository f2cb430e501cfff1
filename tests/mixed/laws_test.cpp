// Likelihoods with classes, censoring, extra zeros, weights and degrees of freedom, without groups.
#include "mixed/mixed.hpp"
#include "reference/plain.hpp"

namespace cuelbo::test {
namespace {

/// A small case with two unknowns, and its log joint in textbook form.
struct SmallCase {
  std::string call;
  std::function<double(double first, double second)> log_joint;
  double reach = 7;  ///< Of a grid, on each side of 0.
};

class Laws : public OnPlatform {
 protected:
  static double over_rows(const std::function<double(std::size_t)>& density) {
    double total = 0;
    for (std::size_t i = 0; i < 8; ++i) total += std::log(density(i));
    return total;
  }

  [[nodiscard]] std::vector<SmallCase> cases() const {
    using std::exp;
    const auto normal = [](double z) { return normal_log_density(z, 1); };
    const auto half_normal = [=](double z) { return normal(exp(z)) + std::numbers::ln2 + z; };
    const auto student = [](double r, double df) {
      return exp(std::lgamma((df + 1) / 2) - std::lgamma(df / 2)) /
             std::sqrt(df * std::numbers::pi) * std::pow(1 + r * r / df, -(df + 1) / 2);
    };
    const auto ordinal = [this](double cut, double log_gap) {
      const Numbers cuts{-1e9, cut, cut + exp(log_gap), 1e9};
      return log_gap + over_rows([&](std::size_t i) {
               const auto k = static_cast<std::size_t>(class_[i]);
               return std::pow(logistic_of(cuts[k + 1]) - logistic_of(cuts[k]), weight_[i]);
             });
    };
    return {{"weibull(t ~ 1, censored=open, priors=c(shape=log_normal(0, 1))",
             [=, this](double eta, double z) {
               return normal(eta) + normal(z) + over_rows([&](std::size_t i) {
                        const double hazard = std::pow(time_[i] / exp(eta), exp(z));
                        return exp(-hazard) * (open_[i] > 0 ? 1 : exp(z) * hazard / time_[i]);
                      });
             }},
            {"lognormal(t ~ 1, censored=open",
             [=, this](double eta, double z) {
               return normal(eta) + half_normal(z) + over_rows([&](std::size_t i) {
                        const double r = std::log(time_[i]) - eta;
                        return open_[i] > 0 ? std::erfc(r / exp(z) / std::numbers::sqrt2) / 2
                                            : exp(normal_log_density(r, exp(z))) / time_[i];
                      });
             }},
            {"beta(t / 4 ~ 1, weights=w, priors=c(phi=log_normal(0, 1))",
             [=, this](double eta, double z) {
               const double a = exp(z) * logistic_of(eta);
               return normal(eta) + normal(z) + over_rows([&](std::size_t i) {
                        return std::pow(std::pow(time_[i] / 4, a - 1) *
                                            std::pow(1 - time_[i] / 4, exp(z) - a - 1) /
                                            std::beta(a, exp(z) - a),
                                        weight_[i]);
                      });
             },
             5},
            {"poisson(count ~ 1, zero_inflated=true",
             [=, this](double eta, double z) {
               const double zi = logistic_of(z);
               return normal(eta) + std::log(zi * (1 - zi)) + over_rows([&](std::size_t i) {
                        return (count_[i] == 0 ? zi : 0) + (1 - zi) * poisson_mass(count_[i], eta);
                      });
             },
             12},
            {"student(t ~ 1, df=2.5",
             [=, this](double eta, double z) {
               return normal(eta) + half_normal(z) + over_rows([&](std::size_t i) {
                        return student((time_[i] - eta) / exp(z), 2.5) / exp(z);
                      });
             }},
            {"ordinal(class ~ 1, weights=w",
             [=](double cut, double z) {
               return std::numbers::ln2 + normal(cut) + normal(cut + exp(z)) + ordinal(cut, z);
             }},
            // The second cut is above the first with the probability that N(1, 5) is above 0.
            {"ordinal(class ~ 1, weights=w, priors=c(1|2=normal(1, 2))",
             [=](double cut, double z) {
               return normal(cut) + normal_log_density(cut + exp(z) - 1, 2) -
                      std::log(std::erfc(-1 / std::sqrt(10)) / 2) + ordinal(cut, z);
             }},
            {"multinomial(class ~ 1, ref=1", [=, this](double first, double last) {
               const Numbers odds{exp(first), 1, exp(last)};
               return normal(first) + normal(last) + over_rows([&](std::size_t i) {
                        return odds[static_cast<std::size_t>(class_[i])] / (1 + odds[0] + odds[2]);
                      });
             }}};
  }

  [[nodiscard]] Model model_for(const std::string& call) const {
    return make_model(table_, call + ", prior_scale=1)");
  }

  /// The log joint and its gradient at a point.
  Estimate at(const Model& model, const Numbers& z) {
    const Approximation q = Approximation::mean_field(z, Numbers(z.size(), 1e-30));
    Estimate e = estimate(context(), model, q, {.samples = 1});
    for (const double noise : plain_noise(0, 0, z.size()))
      e.value += normal_log_density(1e-30 * noise, 1e-30);
    return e;
  }

  Numbers time_{0.4, 1.7, 2.5, 0.9, 3.1, 1.2, 0.2, 2};
  Numbers open_{0, 1, 0, 0, 1, 0, 0, 1};
  Numbers count_{0, 3, 0, 0, 5, 2, 0, 1};
  Numbers class_{0, 1, 2, 2, 1, 0, 2, 2};
  Numbers weight_{1, 2, 0.5, 1, 3, 1, 0, 1.5};
  Table table_ = Table()
                     .add_numbers("t", time_)
                     .add_numbers("open", open_)
                     .add_numbers("count", count_)
                     .add_numbers("class", class_)
                     .add_numbers("w", weight_);
};

TEST_P(Laws, HaveTheirTextbookDensitiesAndSlopes) {
  constexpr double kStep = 1e-5;
  for (const auto& [call, truth, reach] : cases()) {
    const Model model = model_for(call);
    for (const auto& [a, b] : {std::pair(0.3, -0.2), {-1.1, 0.6}}) {
      const Estimate e = at(model, {a, b});
      const double slack = (single() ? 2e-5 : 1e-6) * (1 + std::abs(truth(a, b)));
      EXPECT_NEAR(e.value, truth(a, b), slack) << call;
      EXPECT_NEAR(e.gradient[0], (truth(a + kStep, b) - truth(a - kStep, b)) / (2 * kStep), slack)
          << call;
      EXPECT_NEAR(e.gradient[1], (truth(a, b + kStep) - truth(a, b - kStep)) / (2 * kStep), slack)
          << call;
    }
  }
}

TEST_P(Laws, HaveTheEvidenceOfAGrid) {
  if (slow()) GTEST_SKIP() << "it takes too long in a simulator";
  for (const SmallCase& own : cases()) {
    SCOPED_TRACE(own.call);
    const auto joint = [&](const Values& z) {
      const double value = own.log_joint(z[0], z[1]);
      return std::isnan(value) ? -1e300 : value;
    };
    expect_evidence(fit(context(), model_for(own.call)).log_evidence,
                    log_integral(joint, {-6, -own.reach}, {6, own.reach}, 160));
  }
}

// Far out, each is linear in the predictor, or for the normal, quadratic.
TEST_P(Laws, KeepTheirTails) {
  const Table row = Table()
                        .add_numbers("y", {0, 1, 2})
                        .add_numbers("zero", {0, 0, 0})
                        .add_numbers("open", {1, 1, 1});
  for (const auto& [call, z, slope] : std::vector<std::tuple<std::string, Numbers, double>>{
           {"ordinal(y ~ 1", {300, 0}, -2},
           {"ordinal(y ~ 1", {-300, -60}, 2},
           {"multinomial(y ~ 1", {300, 0}, -2},
           {"multinomial(y ~ 1", {-300, -300}, 1},
           {"poisson(zero ~ 1, zero_inflated=true", {120, 0}, 0},
           {"negbin(y ~ 1, zero_inflated=true", {-300, 0, 0}, 3},
           {"gaussian(zero ~ 1, censored=open", {-300, 0}, 900.01},
           {"weibull(y + 1 ~ 1, censored=open", {300, 0}, 0}}) {
    const Estimate e = at(make_model(row, call + ", prior_scale=1e6)"), z);
    EXPECT_GT(e.value, -2e5) << call;
    EXPECT_NEAR(e.gradient[0], slope, 1e-4 * (1 + std::abs(slope))) << call;
    EXPECT_TRUE(std::isfinite(e.gradient[1])) << call;
  }
}

INSTANTIATE_TEST_SUITE_P(On, Laws, testing::ValuesIn(platforms()), platform_name);

TEST_F(Mixed, UnknownDegreesHaveTheEvidenceOfTheirMixture) {
  const Table newcomb = data_table("newcomb");
  const auto given = [&](double log_df) {
    const double df = std::exp(log_df);
    const Fit own =
        fitted(newcomb, fmt::format("student(y ~ 1, df={})", df), {.target_error = 0.004});
    return own.log_evidence.value + 2 * std::log(0.1 * df) - 0.1 * df;
  };
  const Evidence e = fitted(newcomb, "student(y ~ 1, df=unknown)").log_evidence;
  EXPECT_TRUE(e.reliable);
  EXPECT_NEAR(e.value, log_integral(given, -0.8, 2.8, 10), 4 * std::hypot(e.standard_error, 0.004));
  expect_same_evidence(fitted(newcomb, "student(y ~ 1, df=4)").log_evidence,
                       fitted(newcomb, "student(y ~ 1)").log_evidence);
}

TEST_F(Mixed, WeightsAreRepeats) {
  constexpr std::size_t kRows = 40;
  const Numbers x = draw_.normals(kRows);
  const Numbers y =
      Simulator::each(x, [&](double at) { return draw_.count(std::exp(1 + at / 2)); });
  const Numbers weights = by_row(kRows, [&](std::size_t i) {
    return i % 4 == 0 ? 0 : x[i] > 0 ? 3 : 1;
  });
  std::array<Numbers, 3> repeats;
  for (std::size_t i = 0; i < kRows; ++i) {
    for (std::size_t j = 0; const double own : {x[i], y[i], runs(kRows, 5)[i]}) {
      repeats[j].insert(repeats[j].end(), static_cast<std::size_t>(weights[i]), own);
      ++j;
    }
  }
  for (const char* call : {"negbin(y ~ x", "gaussian(y ~ x + (x | g)"}) {
    SCOPED_TRACE(call);
    const Fit few = quick(xy_table(x, y).add_numbers("g", runs(kRows, 5)).add_numbers("w", weights),
                          call + std::string(", weights=w)"), true);
    const Fit many = quick(xy_table(repeats[0], repeats[1]).add_numbers("g", repeats[2]),
                           call + std::string(")"), true);
    expect_same_evidence(few.log_evidence, many.log_evidence);
    for (std::size_t j = 0; j < few.model.parameters.size(); ++j)
      EXPECT_EQ(few.model.parameters[j].prior, many.model.parameters[j].prior);
    const LeaveOneOut& loo = few.loo.value();
    EXPECT_NEAR(loo.value, many.loo.value().value,
                4 * std::hypot(loo.monte_carlo_error, many.loo.value().monte_carlo_error));
    EXPECT_NEAR(loo.standard_error / many.loo.value().standard_error, 1, 0.05);
  }
}

TEST_F(Mixed, ClassesCompareInAnyOrderButCensoredRowsOnlyWithTheirLike) {
  const Table housing = data_table("housing");
  const Comparison c = compare(
      context_,
      make_models(housing, {"ordinal(Sat ~ Infl, weights=Freq, levels=c(Low, Medium, High))",
                            "ordinal(Sat ~ Infl, weights=Freq, levels=c(Medium, Low, High))",
                            "multinomial(Sat ~ Infl, weights=Freq)"}),
      {.max_samples = 4096});
  EXPECT_TRUE(c.reliable && c.sensitivity.value().complete);
  EXPECT_EQ(c.models[0].rank, 1);
  EXPECT_EQ(c.models[1].rank, 3);
  EXPECT_THAT(error_from([&] {
                return compare(context_,
                               make_models(data_table("lung"), {"weibull(time ~ 1, censored=alive)",
                                                                "weibull(time ~ 1)"}));
              }),
              HasSubstr("censoring"));
  const Table listed = Table().add_text("y", {"b", "a", "c", "a"}, {"c", "a", "b"});
  EXPECT_EQ(make_model(listed, "ordinal(y ~ 1)").reported(),
            (std::vector<std::string>{"c|a", "a|b"}));
}

}  // namespace
}  // namespace cuelbo::test
