// Mixed models against routes that share nothing with theirs.
#include <Eigen/Dense>

#include "mixed/mixed.hpp"
#include "models/mixed/sparse_factor.hpp"

namespace cuelbo::test {
namespace {

TEST_F(Mixed, HaveTheKnownEvidencesOfSleepAndPenicillin) {
  for (const auto& [data, formula, scale, truth] :
       {std::tuple("sleepstudy", "Reaction ~ Days + (1 | Subject)", 300, -914.341),
        {"sleepstudy", "Reaction ~ Days + (Days | Subject)", 300, -898.915},
        {"sleepstudy", "Reaction ~ Days + (Days || Subject)", 300, -898.028},
        {"sleepstudy", "Reaction ~ Days + (1 | Subject) + (0 + Days | Subject)", 300, -898.028},
        {"penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)", 25, -183.141}}) {
    const Evidence e =
        fitted(data_table(data),
               fmt::format("gaussian({}, prior_scale={}, standardize=false)", formula, scale))
            .log_evidence;
    EXPECT_TRUE(e.reliable);
    EXPECT_NEAR(e.value, truth, 4 * e.standard_error + 0.001) << formula;
  }
}

// bench/hard/mixed_truths.py finds these.
TEST_F(Mixed, HaveTheKnownEvidencesOfBinomialData) {
  const Table herds = data_table("cbpp").add_numbers("once", Numbers(56, 1));
  const Table answers = data_table("verbagg");
  constexpr const char* kHerds = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)";
  for (const auto& [table, formula, option, truth, error] :
       {std::tuple(&herds, kHerds, "", -102.8670, 0.0018),
        {&herds, kHerds, ", weights=once", -102.8670, 0.0018},
        {&answers, "r2 ~ scale(Anger) + Gender + btype + situ + (1 | id) + (1 | item)", "",
         -4094.541, 0.013}}) {
    const Evidence e =
        fitted(*table,
               fmt::format("logistic({}, prior_scale=2.5, standardize=false{})", formula, option))
            .log_evidence;
    EXPECT_TRUE(e.reliable);
    expect_same_evidence(e, {.value = truth, .standard_error = error, .pareto_k = {}});
  }
}

/// Twelve rows, whose evidence is the mean likelihood over draws of the prior.
class TinyMixed : public Mixed {
 protected:
  static constexpr std::size_t kRows = 12;
  /// Draws the effects of the terms, and gives their sum in each row.
  using Terms = std::function<Numbers()>;
  /// Draws the rest of the prior, and gives the likelihood.
  using RowsGiven = std::function<double(const Terms&)>;

  void expect_mean_likelihood(const std::string& call, const Terms& terms,
                              const RowsGiven& likelihood) {
    double draws = 0;
    double sum = 0;
    double squares = 0;
    while (draws < 100'000 || squares > 0.04 * 0.04 * sum * sum) {
      ++draws;
      const double own = likelihood(terms);
      sum += own;
      squares += own * own;
    }
    const double error = std::sqrt(squares / (sum * sum) - 1 / draws);
    const Evidence e =
        fitted(table_, call + ", prior_scale=1, standardize=false)", {.max_samples = 8192})
            .log_evidence;
    EXPECT_TRUE(e.reliable) << call;
    EXPECT_NEAR(e.value, std::log(sum / draws), 4 * std::hypot(error, e.standard_error)) << call;
  }

  Terms intercepts(const std::vector<Numbers>& factors) {
    return [this, factors] {
      Numbers sums(kRows);
      for (const Numbers& codes : factors) {
        const double sd = std::abs(draw_.normal());
        const Numbers effects =
            draw_.normals(static_cast<std::size_t>(std::ranges::max(codes)) + 1);
        for (std::size_t i = 0; i < kRows; ++i)
          sums[i] += sd * effects[static_cast<std::size_t>(codes[i])];
      }
      return sums;
    };
  }
  /// By a, on 1, x and perhaps z. Under LKJ(1) the rows of a correlation's root are like
  /// Bartlett's.
  Terms slopes(std::size_t width) {
    return [this, width] {
      Eigen::Matrix3d root = Eigen::Matrix3d::Zero();
      for (Eigen::Index i = 0; std::cmp_less(i, width); ++i) {
        for (Eigen::Index j = 0; j < i; ++j) root(i, j) = draw_.normal();
        const double half_degrees = (static_cast<double>(width) + 1 - static_cast<double>(i)) / 2;
        root(i, i) = std::sqrt(2 * half_degrees * draw_.gamma(half_degrees));
        root.row(i) *= std::abs(draw_.normal()) / root.row(i).norm();
      }
      Eigen::Vector3d effects;
      return by_row(kRows, [&](std::size_t i) {
        if (i % 4 == 0)
          effects = root * Eigen::Vector3d(draw_.normal(), draw_.normal(), draw_.normal());
        return effects.dot(Eigen::Vector3d(1, x_[i], z_[i]));
      });
    };
  }
  /// With an intercept, and one other unknown from `prior`.
  RowsGiven rows(
      const std::function<double(std::size_t, double eta, double other)>& density,
      const std::function<double()>& prior = [] { return 0; }) {
    return [=, this](const Terms& terms) {
      const double intercept = draw_.normal();
      const double other = prior();
      double product = 1;
      for (std::size_t i = 0; const double sum : terms())
        product *= density(i++, intercept + sum, other);
      return product;
    };
  }

  Numbers a_ = runs(kRows, 4);
  Numbers b_ = runs(kRows, 2);
  Numbers c_ = by_row(kRows, [](std::size_t i) { return i % 3; });
  Numbers x_{-1, 0.2, 1.3, -0.4, 0.8, -1.5, 0.1, 1, 0.5, -0.7, -0.2, 1.6};
  Numbers z_{0.3, -1, 0.5, 1.2, -0.6, 0.1, 0.9, -1.1, 1.4, 0.2, -0.8, -0.3};
  Numbers y_{-0.9, 0.4, 1.1, -0.2, 2, 0.3, 1.2, 2.4, -1.3, 0.2, -0.6, -1.8};
  Numbers hit_{0, 0, 1, 0, 1, 1, 1, 1, 0, 1, 0, 0};
  Numbers count_{0, 0, 2, 0, 4, 1, 0, 3, 0, 1, 0, 2};
  Numbers class_{0, 1, 2, 0, 2, 2, 1, 2, 0, 1, 0, 0};
  Table table_ = Table()
                     .add_numbers("a", a_)
                     .add_numbers("b", b_)
                     .add_numbers("c", c_)
                     .add_numbers("x", x_)
                     .add_numbers("z", z_)
                     .add_numbers("y", y_)
                     .add_numbers("hit", hit_)
                     .add_numbers("count", count_)
                     .add_numbers("class", class_)
                     .add_numbers("row", runs(kRows, 1));
};

TEST_F(TinyMixed, BinaryRowsAreRightUnderEveryKindOfTerm) {
  const RowsGiven binary = rows(
      [&](std::size_t i, double eta, double) { return logistic_of(hit_[i] > 0 ? eta : -eta); });
  expect_mean_likelihood("logistic(hit ~ (1 | a/b)", intercepts({a_, b_}), binary);
  expect_mean_likelihood("logistic(hit ~ (1 | a/b/row)", intercepts({a_, b_, runs(kRows, 1)}),
                         binary);
  expect_mean_likelihood("logistic(hit ~ (1 | a/b) + (1 | c)", intercepts({a_, b_, c_}), binary);
  expect_mean_likelihood("logistic(hit ~ (x | a)", slopes(2), binary);
  expect_mean_likelihood("logistic(hit ~ (x + z | a)", slopes(3), binary);
}

TEST_F(TinyMixed, ContinuousRowsAreRight) {
  const auto sigma = [&] { return std::abs(draw_.normal()); };
  const auto normal = [&](std::size_t i, double eta, double sd) {
    return std::exp(normal_log_density(y_[i] - eta, sd));
  };
  expect_mean_likelihood("gaussian(y ~ (1 | a) + (1 | c)", intercepts({a_, c_}),
                         rows(normal, sigma));
  expect_mean_likelihood("gaussian(y ~ (1 | a), censored=hit", intercepts({a_}),
                         rows(
                             [&](std::size_t i, double eta, double sd) {
                               return hit_[i] > 0
                                          ? std::erfc((y_[i] - eta) / sd / std::numbers::sqrt2) / 2
                                          : normal(i, eta, sd);
                             },
                             sigma));
  expect_mean_likelihood(
      "student(y ~ (1 | a), df=1", intercepts({a_}),
      rows(
          [&](std::size_t i, double eta, double sd) {
            return 1 / (std::numbers::pi * sd * (1 + std::pow((y_[i] - eta) / sd, 2)));
          },
          sigma));
}

TEST_F(TinyMixed, CountsAndClassesAreRight) {
  expect_mean_likelihood("poisson(count ~ (x | a), zero_inflated=true", slopes(2),
                         rows(
                             [&](std::size_t i, double eta, double zi) {
                               return (count_[i] == 0 ? zi : 0) +
                                      (1 - zi) * poisson_mass(count_[i], eta);
                             },
                             [&] { return draw_.uniform(); }));
  expect_mean_likelihood("ordinal(class ~ (1 | a/b)", intercepts({a_, b_}),
                         [&](const Terms& terms) {
                           Numbers cuts{-1e9, draw_.normal(), draw_.normal(), 1e9};
                           std::ranges::sort(cuts);
                           double product = 1;
                           for (std::size_t i = 0; const double eta : terms()) {
                             const auto k = static_cast<std::size_t>(class_[i++]);
                             product *= logistic_of(cuts[k + 1] - eta) - logistic_of(cuts[k] - eta);
                           }
                           return product;
                         });
  expect_mean_likelihood("multinomial(class ~ (1 | a)", intercepts({a_}), [&](const Terms& terms) {
    const Numbers levels = draw_.normals(2);
    const std::array sums{terms(), terms()};
    double product = 1;
    for (std::size_t i = 0; i < kRows; ++i) {
      const Eigen::Vector3d odds(1, std::exp(levels[0] + sums[0][i]),
                                 std::exp(levels[1] + sums[1][i]));
      product *= odds[static_cast<Eigen::Index>(class_[i])] / odds.sum();
    }
    return product;
  });
}

TEST_F(TinyMixed, PriorsThatAreNotNormalAreRight) {
  const Terms terms = [&, groups = intercepts({a_, c_})] {
    const double slope = 0.2 * std::tan(std::numbers::pi * draw_.uniform());
    Numbers sums = groups();
    for (std::size_t i = 0; i < kRows; ++i) sums[i] += slope * x_[i];
    return sums;
  };
  expect_mean_likelihood(
      "poisson(count ~ x + (1 | a) + (1 | c), priors=c(x=cauchy(0, 0.2))", terms,
      rows([&](std::size_t i, double eta, double) { return poisson_mass(count_[i], eta); }));
  expect_mean_likelihood(
      "gaussian(y ~ x + (1 | a) + (1 | c), priors=c(x=cauchy(0, 0.2))", terms,
      rows([&](std::size_t i, double eta,
               double sd) { return std::exp(normal_log_density(y_[i] - eta, sd)); },
           [&] { return std::abs(draw_.normal()); }));
}

// Weights of 1 send a lone (1 | g) this way too. Laplace's approximation would be tens of nats off.
TEST_F(Mixed, AgreeWithQuadratureOnManyPairsOfBinaryRows) {
  constexpr std::size_t kRows = 1200;
  const Numbers x = draw_.normals(kRows);
  const Numbers effects = draw_.normals(kRows / 2);
  const Table table =
      xy_table(x, by_row(kRows,
                         [&](std::size_t i) {
                           return draw_.uniform() < logistic_of(x[i] - 1 + 2.5 * effects[i / 2]);
                         }))
          .add_numbers("g", runs(kRows, 2))
          .add_numbers("once", Numbers(kRows, 1));
  const Fit fused = fitted(table, "logistic(y ~ x + (1 | g))", {.max_samples = 4096, .loo = true});
  const Fit sparse =
      fitted(table, "logistic(y ~ x + (1 | g), weights=once)", {.max_samples = 1024, .loo = true});
  EXPECT_TRUE(sparse.log_evidence.reliable);
  expect_same_evidence(sparse.log_evidence, fused.log_evidence);
  const double error = 1 / std::sqrt(sparse.draws_ess);
  for (const ParameterSummary& own : fused.summary)
    EXPECT_NEAR(summary_of(sparse, own.name).mean, own.mean, 5 * error * own.sd) << own.name;
  for (std::size_t g = 0; g < kRows / 2; g += 37) {
    const Table& truth = fused.tables.at(0).table;
    EXPECT_NEAR(sparse.table("effects").numbers("effect")[g], truth.numbers("effect")[g],
                5 * error * truth.numbers("sd")[g]);
  }
  const LeaveOneOut& loo = sparse.loo.value();
  EXPECT_TRUE(loo.reliable);
  EXPECT_NEAR(loo.value, fused.loo.value().value,
              4 * std::hypot(loo.monte_carlo_error, fused.loo.value().monte_carlo_error));
}

TEST_F(Mixed, TakeAVarianceOfZeroAndACorrelationOfOneCalmly) {
  constexpr std::size_t kRows = 400;
  const Numbers x = draw_.normals(kRows);
  const Numbers effects = draw_.normals(kRows / 10);
  const Table table =
      xy_table(x, by_row(kRows,
                         [&](std::size_t i) {
                           return effects[i / 10] * (1 + x[i]) + 0.05 * draw_.normal();
                         }))
          .add_numbers("g", runs(kRows, 10))
          .add_numbers("idle", by_row(kRows, [](std::size_t i) { return i % 7; }));
  const Fit result = quick(table, "gaussian(y ~ x + (x | g) + (1 | idle))");
  EXPECT_TRUE(result.log_evidence.reliable);
  EXPECT_THAT(result.warnings, IsEmpty());
  const ParameterSummary& correlation = summary_of(result, "cor(Intercept, x | g)");
  EXPECT_GT(correlation.low, 0.999);
  EXPECT_LE(correlation.high, 1);
  EXPECT_GT(summary_of(result, "sd(Intercept | idle)").low, 0);
  EXPECT_LT(summary_of(result, "sd(Intercept | idle)").high, 0.03);
}

// The lone (1 | g) has a search for modes of its own, and weights of 1 take the other route.
TEST_F(Mixed, PriorsThatFightTheDataGiveTheRightEvidenceOrNone) {
  const Table sleep = data_table("sleepstudy").add_numbers("once", Numbers(180, 1));
  for (const auto& [prior, is_found] : {std::pair("tau=log_normal(-12, 1)", true),
                                        {"Intercept=normal(0, 1)", true},
                                        {"Days=student_t(3, 0, 0.05)", true},
                                        {"Days=laplace(0, 0.1)", false},
                                        {"Intercept=student_t(7, 0, 0.01)", false}}) {
    const std::string call =
        fmt::format("gaussian(Reaction ~ Days + (1 | Subject), priors=c({})", prior);
    const Evidence ours = quick(sleep, call + ", weights=once)").log_evidence;
    EXPECT_TRUE(ours.reliable || !is_found) << prior;
    if (ours.reliable) expect_same_evidence(ours, fitted(sleep, call + ")").log_evidence);
  }
}

// The slope is 2 between the groups and -2.5 within them, and tau has a mode for each.
TEST_F(Mixed, FindTheModeOfTheSlopeWithinGroups) {
  constexpr Eigen::Index kRows = 160;
  const Numbers groups = runs(kRows, 8);
  const Numbers centres = by_row(20, [&](std::size_t) { return 3 * draw_.normal(); });
  const Numbers x =
      by_row(kRows, [&](std::size_t i) { return centres[i / 8] + 0.3 * draw_.normal(); });
  const Numbers y = by_row(
      kRows, [&](std::size_t i) { return 4.5 * centres[i / 8] - 2.5 * x[i] + draw_.normal(); });
  const Table table = Table()
                          .add_numbers("g", groups)
                          .add_numbers("x", x)
                          .add_numbers("y", y)
                          .add_numbers("once", Numbers(kRows, 1));
  const Fit lone = fitted(table, "gaussian(y ~ x + (1 | g))");
  const Fit general = quick(table, "gaussian(y ~ x + (1 | g), weights=once)");
  expect_same_evidence(lone.log_evidence, general.log_evidence);
  for (const Fit* own : {&lone, &general}) EXPECT_NEAR(summary_of(*own, "x").median, -2.5, 1.2);
}

// Six rows that share a coefficient or a crossed effect lie at 4, or half of them at -4.
TEST_F(Mixed, DoubtStudentErrorsThatFitEitherOfTwoSetsOfRows) {
  const Numbers noise = by_row(60, [&](std::size_t) { return 0.3 * draw_.normal(); });
  const Numbers crossed = by_row(60, [](std::size_t i) { return static_cast<double>(i % 10); });
  for (const bool is_split : {false, true}) {
    const Table table =
        Table()
            .add_numbers("g", runs(60, 5))
            .add_numbers("h", crossed)
            .add_numbers("d", by_row(60, [&](std::size_t i) { return crossed[i] == 0 ? 1 : 0; }))
            .add_numbers("y", by_row(60, [&](std::size_t i) {
                           return noise[i] + (crossed[i] > 0 ? 0 : is_split && i < 30 ? -4 : 4);
                         }));
    const Fit fixed = quick(table, "student(y ~ d + (1 | g), df=3)");
    EXPECT_EQ(fixed.log_evidence.reliable, !is_split);
    const Fit centred = quick(table, "student(y + (1 - d) * (h - 5) ~ (1 | g) + (1 | h))");
    EXPECT_EQ(centred.log_evidence.reliable, !is_split);
  }
}

TEST_F(Mixed, DefaultPriorsIgnoreThePredictorsUnits) {
  const Table sleep = data_table("sleepstudy");
  const Fit days = quick(sleep, "gaussian(Reaction ~ Days + (Days | Subject))");
  const Fit seconds = quick(
      sleep, "gaussian(Reaction ~ I(1e9 + 86400 * Days) + (I(1e9 + 86400 * Days) | Subject))");
  expect_same_evidence(days.log_evidence, seconds.log_evidence);
  const ParameterSummary& slopes = summary_of(days, "sd(Days | Subject)");
  EXPECT_NEAR(86400 * seconds.summary.at(4).mean, slopes.mean, 0.1 * slopes.sd);
}

TEST_F(Mixed, GiveTheSameBitsOnAnyThreads) {
  const Model model =
      make_model(data_table("wine"), "ordinal(rating ~ temp + (1 | judge/contact))");
  const auto on = [&](int threads) {
    Context context({.device = Device::cpu, .threads = threads});
    return fit(context, model, {.max_samples = 1024}).log_evidence.value;
  };
  EXPECT_EQ(on(1), on(3));
}

TEST(SparseFactors, AgreeWithDenseAlgebraWhereverTheTailStarts) {
  constexpr Eigen::Index kSize = 40;
  Simulator draw(3);
  for (const Eigen::Index head : {0, 1, 17, 39}) {
    Eigen::MatrixXd dense = 6 * Eigen::MatrixXd::Identity(kSize, kSize);
    for (Eigen::Index i = 0; i < kSize; ++i) {
      for (Eigen::Index j = 0; j < i; ++j)
        dense(i, j) = dense(j, i) = draw.uniform() < 0.08 ? draw.normal() : 0;
    }
    detail::Pattern lower = Eigen::MatrixXd(dense.triangularView<Eigen::Lower>()).sparseView();
    lower.makeCompressed();
    const detail::SparsePlan plan(lower, head);
    detail::SparseFactor factor(plan);
    EXPECT_FALSE(factor.factorise(-lower.coeffs()));
    ASSERT_TRUE(factor.factorise(lower.coeffs()));
    EXPECT_NEAR(2 * factor.log_diagonal(0), std::log(dense.determinant()), 1e-10);
    const Eigen::MatrixXd inverse = dense.inverse();
    Eigen::VectorXd x = Eigen::VectorXd::Unit(kSize, 2);
    factor.solve(x);
    EXPECT_TRUE(x.isApprox(inverse.col(2), 1e-12));
    const Eigen::VectorXd selected = factor.selected_inverse();
    for (Eigen::Index j = 0, k = 0; j < kSize; ++j) {
      for (detail::Pattern::InnerIterator cell(lower, j); cell; ++cell)
        ASSERT_NEAR(selected[k++], inverse(cell.row(), j), 1e-12);
    }
  }
}

}  // namespace
}  // namespace cuelbo::test
