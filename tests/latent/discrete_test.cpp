#include "latent/latent.hpp"
#include "support/statistics.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

Table two_choices() {
  return Table()
      .add_text("a", {"x", "y", "x", "y", "x", "y"})
      .add_numbers("b", {1, 1, 2, 2, 3, 3})
      .add_numbers("p", {0.10, 0.02, 0.03, 0.08, 0.01, 0.06});
}

/// Each spin pulls its neighbour, and has a field of its own.
Model spin_chain(std::size_t spins, double coupling) {
  traced::Builder b;
  const traced::Value z = b.real("z", spins);
  Values left(spins - 1);
  std::iota(left.begin(), left.end(), 0);
  Values right(spins - 1);
  std::iota(right.begin(), right.end(), 1);
  b.prior(z * traced::data("field", normals(spins, 4)));
  b.prior(coupling * z[traced::data("left", left)] * z[traced::data("right", right)]);
  return b.build();
}

double spin_chain_evidence(std::size_t spins, double coupling) {
  std::array<double, 2> sums{1, 0};
  for (const double field : normals(spins, 4))
    sums = {sums[0] + sums[1], std::exp(field) * (sums[0] + sums[1] * std::exp(coupling))};
  return std::log(sums[0] + sums[1]);
}

TEST_P(Latent, TwoOutcomesGiveTheTutorialsFigures) {
  const auto truth = truth_for("two_outcomes");
  const Model model = make_model(table_of("two_outcomes"), "discrete(joint)");
  const double tolerance = single() ? 1e-6 : 1e-9;
  for (const auto& at : truth["at"]) {
    const double q = at["q"];
    const Estimate e = estimate(context(), model, Approximation::categorical({{q, 1 - q}}),
                                {.gradient = Gradient::exact});
    EXPECT_NEAR(e.value, at["elbo"], tolerance);
    EXPECT_NEAR(part_of(e.parts, "kl_to_posterior").value, at["kl"], tolerance);
    EXPECT_NEAR(part_of(e.parts, "log_evidence").value, truth["log_evidence"], tolerance);
    EXPECT_NEAR(e.gradient[0], at["gradient_logit"], tolerance);
  }
  const Fit f = fit(context(), model, affordable());
  EXPECT_NEAR(f.q.mean()[0], 0.8, tolerance);
  EXPECT_NEAR(f.elbo.value, truth["log_evidence"], tolerance);
  EXPECT_TRUE(f.log_evidence.reliable);
}

TEST_P(Latent, ScoreGradientsOfADiscreteQAreUnbiased) {
  const std::pair<Model, Approximation> problems[] = {
      {make_model(two_choices(), "discrete(p ~ a + b)"),
       Approximation::categorical({{0.3, 0.7}, {0.5, 0.1, 0.4}})},
      {spin_chain(3, 1), Approximation::bernoulli(Values{0.2, 0.5, 0.9})}};
  for (const auto& problem : problems) {
    const auto run = [&](const EstimateOptions& options) {
      const Estimate e = estimate(context(), problem.first, problem.second, options);
      Values both = e.gradient;
      both.push_back(e.value);
      return both;
    };
    const Values truth = run({.gradient = Gradient::exact});
    for (const Gradient gradient : {Gradient::score, Gradient::rloo}) {
      for (const Sampling sampling : {Sampling::iid, Sampling::antithetic, Sampling::rqmc}) {
        const Averages ours(slow() ? 24 : 200, [&](std::uint64_t seed) {
          return run({.gradient = gradient,
                      .samples = 256,
                      .seed = seed,
                      .sampling = sampling,
                      .scrambles = 4});
        });
        for (std::size_t i = 0; i < truth.size(); ++i)
          EXPECT_NEAR(ours.mean[i], truth[i], 4.5 * ours.error[i])
              << name(gradient) << name(sampling) << i;
      }
    }
  }
}

TEST_P(Latent, TheGumbelGradientIsItsRelaxationsAndSaysItIsBiased) {
  for (const Approximation& q : {Approximation::categorical({{0.3, 0.7}, {0.5, 0.1, 0.4}}),
                                 Approximation::bernoulli(Values{0.2, 0.5, 0.9, 0.6, 0.3})}) {
    const Model model = spin_chain(5, 1);
    EstimateOptions options{.gradient = Gradient::gumbel, .samples = 256};
    const Estimate e = estimate(context(), model, q, options);
    EXPECT_TRUE(e.biased);
    EXPECT_EQ(e.meaning, Meaning::training_objective);
    const double step = single() ? 1e-2 : 1e-5;
    for (std::size_t i = 0; i < 5; ++i) {
      const auto at = [&](double move) {
        Values logits = q.parameters();
        logits[i] += move;
        return estimate(context(), model, q.with_parameters(logits), options).value;
      };
      EXPECT_NEAR(e.gradient[i], (at(step) - at(-step)) / (2 * step), single() ? 1e-3 : 1e-8);
    }
    options.temperature = 0.01;
    options.samples = 4096;
    const Estimate cold = estimate(context(), model, q, options);
    EXPECT_NEAR(cold.value, estimate(context(), model, q, {.gradient = Gradient::exact}).value,
                4 * cold.standard_error);
  }
}

TEST_P(LatentOnCpu, VimcoIsTheDerivativeOfTheBoundOverPairs) {
  const auto bound = [](double logit) {
    const double q = 1 / (1 + std::exp(-logit));
    const double a = 0.32 / q;
    const double b = 0.08 / (1 - q);
    return q * q * std::log(a) + 2 * q * (1 - q) * std::log((a + b) / 2) +
           (1 - q) * (1 - q) * std::log(b);
  };
  const Model model = make_model(table_of("two_outcomes"), "discrete(joint)");
  const Averages ours(200, [&](std::uint64_t seed) {
    return estimate(context(), model, Approximation::categorical({{0.5, 0.5}}),
                    {Bound::importance_weighted(2), Gradient::vimco, 1024, seed})
        .gradient;
  });
  EXPECT_NEAR(ours.mean[0], (bound(1e-5) - bound(-1e-5)) / 2e-5, 4 * ours.error[0]);
}

TEST_P(LatentOnCpu, DiscreteFitsFindTheEvidenceByListingOrBySampling) {
  for (const std::size_t spins : {8, 30}) {
    const Model model = spin_chain(spins, 0.7);
    const Fit f = fit(context(), model, {.family = Family::bernoulli});
    EXPECT_TRUE(f.converged() && f.log_evidence.reliable);
    EXPECT_NEAR(f.log_evidence.value, spin_chain_evidence(spins, 0.7),
                1e-12 + 4 * f.log_evidence.standard_error);
    expect_never_falls(f.trace);
    // Mean field's fixed point: each log odds is the field plus the neighbours' pull.
    const Values mean = f.q.mean();
    for (std::size_t i = 1; i + 1 < spins; ++i) {
      EXPECT_NEAR(f.q.parameters()[i], normals(spins, 4)[i] + 0.7 * (mean[i - 1] + mean[i + 1]),
                  spins == 8 ? 1e-5 : 0.03);
    }
  }
}

TEST_P(LatentOnCpu, DiscreteEstimatorsAreComparedWithTheirBias) {
  const VarianceReport report =
      variance(context(), spin_chain(4, 2), Approximation::bernoulli(Values(4, 0.4)),
               {.ks = {1}, .samplings = {Sampling::iid}});
  ASSERT_EQ(report.rows.size(), 3);
  for (const EstimatorVariance& row : report.rows) {
    EXPECT_EQ(row.biased, row.gradient == Gradient::gumbel);
    EXPECT_EQ(row.bias > 5 * row.bias_noise, row.biased);
    EXPECT_EQ(row.best, row.gradient == Gradient::rloo);
  }
}

TEST_P(LatentOnCpu, ADiscreteQDrawsItsOutcomesAndIsSaved) {
  const Fit f = fitted(two_choices(), "discrete(p ~ a + b)");
  EXPECT_NEAR(f.log_evidence.value, std::log(0.3), 1e-12);
  EXPECT_EQ(f.posterior.at(3).name, "b = 2");
  EXPECT_NEAR(f.posterior[3].mean, 0.11 / 0.3, 1e-12);
  const TempDir folder;
  save_fit(f, folder.path() / "fit");
  const Approximation q = load_fit(folder.path() / "fit").q;
  EXPECT_EQ(q.outcomes(), (std::vector<std::size_t>{2, 3}));
  for (const double log_mass : q.log_density(q.draw(50))) EXPECT_GT(log_mass, -10);
  EXPECT_NEAR(q.log_density(Values{1, 0, 0, 0, 1})[0], std::log(q.mean()[0] * q.mean()[4]), 1e-12);
  EXPECT_TRUE(std::isinf(q.log_density(Values{1, 1, 0, 0, 1})[0]));
}

TEST_P(LatentOnCpu, BadDiscreteInputNamesItsCause) {
  EXPECT_THAT(refusal(two_choices(), "discrete(p ~ a)"),
              HasSubstr("row 3: this outcome is also that of row 1"));
  EXPECT_THAT(refusal(two_choices(), "discrete(p ~ a + p2)"), HasSubstr("no column 'p2'"));
  EXPECT_THAT(refusal(Table().add_numbers("p", {0.5, 0}), "discrete(p)"),
              HasSubstr("row 2: 0 is not allowed"));
  EXPECT_THAT(refusal(two_choices(), "discrete(p)", {.family = Family::full_rank}),
              HasSubstr("cannot be fullrank"));
  const Model model = spin_chain(25, 0);
  const Approximation q = Approximation::bernoulli(Values(25, 0.5));
  EXPECT_EQ(estimate(context(), model, q, {.samples = 64}).gradient,
            estimate(context(), model, q, {.gradient = Gradient::vimco, .samples = 64}).gradient);
  EXPECT_THAT(
      error_from([&] { return estimate(context(), model, q, {.gradient = Gradient::reparam}); }),
      HasSubstr("has no reparam gradient"));
  EXPECT_THAT(
      error_from([&] { return estimate(context(), model, q, {.gradient = Gradient::exact}); }),
      HasSubstr("at most 2^24"));
  EXPECT_THAT(error_from([&] {
                return estimate(context(), model, Approximation::mean_field(25),
                                {.gradient = Gradient::gumbel});
              }),
              HasSubstr("for a discrete q"));
  EXPECT_THAT(error_from([] { return Approximation::categorical({{0.5, 0.4}}); }),
              HasSubstr("add up to 1"));
  EXPECT_THAT(error_from([&] { return q.convert(Family::full_rank); }),
              HasSubstr("no location and scale"));
}

}  // namespace
}  // namespace cuelbo::test
