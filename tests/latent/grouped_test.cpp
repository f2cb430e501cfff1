#include "estimate/points.hpp"
#include "latent/latent.hpp"

namespace cuelbo::test {
namespace {

constexpr const char* kEpil =
    "poisson(y ~ lbase + trt + lage + V4 + (1 | subject), prior_scale=5, standardize=false{})";

/// The unknowns are the slope, log tau, and any log dispersion. Each effect is integrated on a
/// grid.
double plain_grouped(const PlainRegression& r, const Values& groups, Values z) {
  const double log_tau = z[1];
  z.erase(z.begin() + 1);
  const auto rows_of = [&](double group, double effect) {
    PlainRegression own{r.likelihood, 1};
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (groups[i] != group) continue;
      own.x.push_back(r.x[i]);
      own.y.push_back(r.y[i]);
      own.offset.push_back(r.offset[i] + effect);
      if (!r.trials.empty()) own.trials.push_back(r.trials[i]);
    }
    return own.log_likelihood(z).value;
  };
  const double prior = r(z).value - r.log_likelihood(z).value;
  double total = prior + std::log(2) + log_normal(std::exp(log_tau), 0, r.prior_scale) + log_tau;
  for (int group = 0; group < 4; ++group) {
    total += log_integral(
        [&](const Values& b) {
          return rows_of(group, b[0]) + log_normal(b[0], 0, std::exp(log_tau));
        },
        {-7}, {7}, 1400);
  }
  return total;
}

TEST_P(Latent, IntegratedEffectsAgreeWithAGridUnderEveryLikelihood) {
  // Interleaved, with one group of a single row.
  const Values groups{0, 1, 2, 0, 1, 3, 0, 1, 2, 0, 0};
  for (const Variant& variant : kVariants) {
    SCOPED_TRACE(&variant - kVariants.data());
    const PlainRegression r = random_regression(variant, groups.size(), 1);
    Table table = Table()
                      .add_numbers("y", r.y)
                      .add_numbers("x", r.x)
                      .add_numbers("o", r.offset)
                      .add_numbers("g", groups);
    if (variant.trials) table.add_numbers("n", r.trials);
    const Model model = make_model(
        table,
        fmt::format(
            "{}(y ~ 0 + x + offset(o) + (1 | g), prior_scale=2, standardize=false, nodes=61{})",
            name(r.likelihood), variant.trials ? ", trials=n" : ""));
    Values z{0.25, -0.5, 0.125};
    z.resize(model.dim());
    const detail::PointValues ours =
        detail::evaluate_points(context().session(), model, Values(z.size()), z, true);
    EXPECT_NEAR(ours.log_densities[0], plain_grouped(r, groups, z), single() ? 1e-5 : 1e-7);
    for (std::size_t i = 0; i < z.size(); ++i) {
      const auto at = [&](double step) {
        Values moved = z;
        moved[i] += step;
        return plain_grouped(r, groups, moved);
      };
      EXPECT_NEAR(ours.gradients[i], (at(1e-5) - at(-1e-5)) / 2e-5, 1e-5) << i;
    }
  }
}

TEST_P(Latent, EpilHasItsEvidenceAndItsThreeBounds) {
  if (slow()) GTEST_SKIP() << "too many draws for a simulator";
  const auto truth = truth_for("epil");
  const Fit f = fitted(table_of("epil"), fmt::format(kEpil, ""));
  EXPECT_TRUE(f.converged() && f.log_evidence.reliable);
  EXPECT_NEAR(f.log_evidence.value, truth["log_evidence"],
              4 * f.log_evidence.standard_error + 0.003);
  EXPECT_NEAR(part_of(f.bounds, "centred").value, truth["elbo_fullrank_centred"], 0.03);
  for (const char* other : {"centred", "noncentred"})
    EXPECT_LT(part_of(f.bounds, other).value, f.elbo.value - 0.1);
  EXPECT_EQ(f.elbo.value, part_of(f.bounds, "integrated").value);
  for (const Marginal& m : f.posterior) {
    const std::array<double, 2> own = truth["posterior"].at(m.name);
    EXPECT_NEAR(m.mean, own[0], 0.05 * own[1]) << m.name;
    EXPECT_NEAR(m.sd, own[1], 0.05 * own[1]) << m.name;
  }
  EXPECT_EQ(f.table("groups").text("subject").at(58), "s59");
}

TEST_P(LatentOnCpu, EpilsMeanFieldCentredBoundIsThePublishedOne) {
  const Fit f = fitted(table_of("epil"), fmt::format(kEpil, ", effects=centred"),
                       {.family = Family::mean_field});
  EXPECT_NEAR(f.elbo.value, truth_for("epil")["elbo_meanfield_centred"], 0.03);
}

TEST_P(Latent, EachTreatmentOfTheEffectsMatchesTheWholeTracedModel) {
  if (slow() && single()) GTEST_SKIP() << "groups are in double either way";
  const Values y{0, 2, 1, 5, 7, 1, 0, 3};
  const Values g{0, 0, 0, 1, 1, 2, 2, 3};
  const Fit f = fitted(Table().add_numbers("y", y).add_numbers("g", g),
                       "poisson(y ~ (1 | g), prior_scale=1)");
  Context cpu({Device::cpu});
  for (const bool centred : {true, false}) {
    using namespace traced;
    Builder b;
    const Value level = b.real("level");
    const Value tau = b.positive("tau");
    const Value u = b.real("u", 4);
    b.prior(level, normal(0, 1));
    b.prior(tau, half_normal(1));
    b.prior(u, normal(0, centred ? tau : Value(1)));
    const Value effects = centred ? u : tau * u;
    b.observe(data("y", y), poisson_log(level + effects[data("g", g)]));
    b.report("effect", effects[1]);
    const Fit whole = fit(cpu, b.build());
    const Figure& ours = part_of(f.bounds, centred ? "centred" : "noncentred");
    EXPECT_NEAR(ours.value, whole.elbo.value,
                0.01 + 4 * std::hypot(ours.standard_error, whole.elbo.standard_error));
    if (centred) continue;
    EXPECT_NEAR(f.log_evidence.value, whole.log_evidence.value,
                4 * std::hypot(f.log_evidence.standard_error, whole.log_evidence.standard_error));
    EXPECT_NEAR(f.table("groups").numbers("effect")[1], whole.posterior.back().mean,
                0.2 * whole.posterior.back().sd);
  }
}

TEST_P(LatentOnCpu, LongGroupsAndManyDrawsGoInPieces) {
  constexpr std::size_t kRows = 30'000;
  Values y = normals(kRows, 1);
  Values g(kRows);
  std::array<double, 3> sums{};
  double squares = 0;
  for (std::size_t i = 0; i < kRows; ++i) {
    g[i] = static_cast<double>(i % 3);
    y[i] += 50 * g[i];
    sums.at(i % 3) += y[i];
    squares += y[i] * y[i];
  }
  const Model model = make_model(Table().add_numbers("y", y).add_numbers("g", g),
                                 "gaussian(y ~ (1 | g), prior_scale=100)");
  Values points;
  for (int i = 0; i < 70; ++i) points.insert(points.end(), {0, 0.05 * i, 0});
  const Values ours =
      detail::evaluate_points(context().session(), model, Values(3), points, false).log_densities;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const double tau = std::exp(points[3 * i + 1]);
    double truth = log_normal(0, 0, 100) + log_normal(tau, 0, 100) + log_normal(1, 0, 100) +
                   std::log(4 * tau) + kRows * log_normal(0, 0, 1) - squares / 2;
    for (const double sum : sums)
      truth += 0.5 * (sum * sum / (1e4 + 1 / (tau * tau)) - std::log1p(1e4 * tau * tau));
    EXPECT_NEAR(ours[i], truth, 1e-5) << i;
  }
}

TEST_P(LatentOnCpu, GroupsOfOneRowAreFittedWithAWarning) {
  const Fit f = fitted(table_of("quine").add_numbers("id", normals(146, 1)),
                       "poisson(Days ~ Eth + (1 | id))");
  EXPECT_TRUE(f.log_evidence.reliable);
  EXPECT_THAT(f.model.warnings, Contains(HasSubstr("has one row")));
  EXPECT_THAT(refusal(table_of("quine"), "poisson(Days ~ (1 | Age), effects=centered)"),
              HasSubstr("did you mean 'centred'"));
}

}  // namespace
}  // namespace cuelbo::test
