// The C interface gives exactly what the C++ one does.
#include <cmath>
#include <limits>

#include "c_api/shorthands.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test::c {
namespace {

using testing::ElementsAre;

class CApiBits : public testing::Test {
 protected:
  Context context{{.device = Device::cpu}};
  Model model = model_of("pima.csv", kPimaSmall);
  Approximation q =
      Approximation::mean_field(std::vector{-1.0, 0.6, 1.1, 0.6, 0.5}, std::vector(5, 0.12));
  Owned<cuelbo_context> c_context = cpu();
  Owned<cuelbo_model> c_model = pima();
  Owned<cuelbo_approximation> c_q = copy_of(q);

  void expect_same_model(const cuelbo_model* made, const Model& expected) {
    const auto unit = Approximation::mean_field(expected.dim());
    const auto result = run(cuelbo_estimate, c_context, made, copy_of(unit), nullptr);
    EXPECT_EQ(numbers(result, "gradient"), estimate(context, expected, unit).gradient);
  }
};

TEST_F(CApiBits, EveryBoundGradientAndSampling) {
  const std::vector<std::pair<Settings, EstimateOptions>> cases{
      {{}, {}},
      {{{"k", "8"}}, {Bound::importance_weighted(8)}},
      {{{"bound", "iw"}, {"gradient", "dreg"}}, {Bound::importance_weighted(64), Gradient::dreg}},
      {{{"bound", "miwae"}, {"k", "4"}, {"gradient", "vimco"}}, {Bound::miwae(4), Gradient::vimco}},
      {{{"bound", "ciwae"}, {"beta", "0.3"}}, {Bound::ciwae(64, 0.3)}},
      {{{"bound", "piwae"}}, {Bound::piwae(64)}},
      {{{"bound", "renyi"}, {"alpha", "0.2"}}, {Bound::renyi(64, 0.2)}},
      {{{"bound", "jackknife"}}, {Bound::jackknife(64)}},
      {{{"bound", "tvo"}, {"steps", "3"}}, {Bound::thermodynamic(64, 3)}},
      {{{"bound", "cubo"}, {"order", "3"}}, {Bound::cubo(3)}},
      {{{"bound", "beta"}}, {Bound::beta_weighted(0.5)}},
      {{{"bound", "annealed"}, {"beta", "0.1"}}, {Bound::annealed(0.1)}},
      {{{"gradient", "none"}}, {.gradient = Gradient::none}},
      {{{"gradient", "stl"}}, {.gradient = Gradient::stl}},
      {{{"gradient", "score"}}, {.gradient = Gradient::score}},
      {{{"gradient", "rloo"}}, {.gradient = Gradient::rloo}},
      {{{"gradient", "linearised"}}, {.gradient = Gradient::linearised}},
      {{{"gradient", "local"}}, {.gradient = Gradient::local}},
      {{{"sampling", "antithetic"}}, {.sampling = Sampling::antithetic}},
      {{{"sampling", "rqmc"}, {"scrambles", "8"}}, {.sampling = Sampling::rqmc, .scrambles = 8}},
      {{{"exact_entropy", "true"}}, {.exact_entropy = true}},
      {{{"batch-rows", "50"}, {"batches", "4"}}, {.batch_rows = 50, .batches = 4}}};
  for (auto [settings, expected_options] : cases) {
    SCOPED_TRACE(testing::PrintToString(settings));
    const auto chosen = options(settings);
    succeed(cuelbo_options_set_integer(chosen, "samples", expected_options.samples = 1024));
    succeed(cuelbo_options_set_text(chosen, "seed", "18446744073709551615"));
    expected_options.seed = std::numeric_limits<std::uint64_t>::max();
    const Estimate expected = estimate(context, model, q, expected_options);
    const auto result = run(cuelbo_estimate, c_context, c_model, c_q, chosen);
    EXPECT_EQ(number(result, "bound.value"), expected.value);
    EXPECT_EQ(number(result, "bound.se"), expected.standard_error);
    EXPECT_EQ(number(result, "bound.reliable"), expected.reliable);
    EXPECT_EQ(text(result, "bound.meaning"), name(expected.meaning));
    EXPECT_EQ(numbers(result, "gradient"), expected.gradient);
  }
}

TEST_F(CApiBits, PartsAndCurves) {
  const auto split = run(cuelbo_estimate, c_context, c_model, c_q, options({{"split", "1"}}));
  EXPECT_EQ(number(split, "parts.kl_to_prior.value"),
            estimate(context, model, q, {.split = true}).parts.at(1).value);
  EXPECT_TRUE(std::isnan(number(split, "bound.pareto_k")));
  const auto curve =
      run(cuelbo_estimate, c_context, c_model, c_q, options({{"curve", "1"}, {"k", "4"}}));
  EXPECT_THAT(numbers(curve, "curve.k"), ElementsAre(1, 2, 4));
  EXPECT_EQ(numbers(curve, "curve.value").back(),
            estimate(context, model, q, {.bound = Bound::importance_weighted(4), .curve = true})
                .curve.back()
                .value);
}

TEST_F(CApiBits, SinglePrecision) {
  const auto single = make<cuelbo_context>(
      cuelbo_context_create, options({{"device", "cpu"}, {"precision", "f32"}, {"threads", "1"}}));
  EXPECT_EQ(text(run(cuelbo_context_describe, single), "precision"), "f32");
  Context expected({Device::cpu, Precision::f32});
  EXPECT_EQ(number(run(cuelbo_estimate, single, c_model, c_q, nullptr), "bound.value"),
            estimate(expected, model, q).value);
}

TEST_F(CApiBits, ArraysAndColumns) {
  const std::vector<double> x{0, 1, 1, 3, 2, 2, 3, 5, 4, 1};
  const std::vector<double> y{1, 0, 2, 3, 3};
  const std::vector<double> trials{3, 4, 3, 5, 3};
  const std::vector<double> offset{0.1, 0.2, 0.3, 0.4, 0.5};
  const char* names[]{"dose", "age"};
  const auto chosen = options({{"standardize", "false"}, {"intercept", "0"}});
  succeed(cuelbo_options_set_number(chosen, "prior-scale", 1.0 / 3));
  succeed(cuelbo_options_set_numbers(chosen, "trials", trials.data(), 5));
  succeed(cuelbo_options_set_numbers(chosen, "offset", offset.data(), 5));
  succeed(cuelbo_options_set_texts(chosen, "names", names, 2));
  const auto made =
      make<cuelbo_model>(cuelbo_model_from_arrays, "probit", x.data(), y.data(), 5, 2, chosen);
  expect_same_model(
      made, make_regression({Likelihood::probit, x, y, offset, trials, {}, false, false, 1.0 / 3}));
  EXPECT_EQ(text(run(cuelbo_model_describe, made), "parameters.name", 1), "age");
  expect_same_model(make<cuelbo_model>(cuelbo_model_from_arrays, "lognormal", x.data(),
                                       offset.data(), 5, 2, nullptr),
                    make_regression({Likelihood::lognormal, x, offset}));

  const auto table = make<cuelbo_table>(cuelbo_table_create);
  succeed(cuelbo_table_add_numbers(table, "y", y.data(), 5));
  succeed(cuelbo_table_add_numbers(table, "x", offset.data(), 5));
  expect_same_model(
      make<cuelbo_model>(cuelbo_model_from_call, table, "poisson(y ~ x)", nullptr),
      make_model(Table().add_numbers("y", y).add_numbers("x", offset), "poisson(y ~ x)"));

  const double gappy[]{1, 2, std::nan(""), 4, 3};
  succeed(cuelbo_table_add_numbers(table, "w", gappy, 5));
  const char* calls[]{"poisson(y ~ x)", "poisson(y ~ w)"};
  cuelbo_model* both[2];
  succeed(cuelbo_models_from_calls(table, calls, 2, options({{"drop-missing", "1"}}), both));
  for (cuelbo_model* each : both) {
    EXPECT_EQ(number(run(cuelbo_model_describe, Owned(each)), "dropped_rows"), 1);
  }
}

TEST_F(CApiBits, Approximations) {
  const std::vector<double> mean{1, -1};
  const std::vector<double> cholesky{2, 0, 0.5, 0.25};
  const auto normal =
      make<cuelbo_approximation>(cuelbo_approximation_full_rank, mean.data(), cholesky.data(), 2);
  EXPECT_EQ(numbers(run(cuelbo_approximation_describe, normal), "mean"), mean);
  const Model positive = model_of("stackloss.csv", "gaussian(stack_loss ~ 1)");
  const auto c_positive =
      make<cuelbo_model>(cuelbo_model_from_call,
                         make<cuelbo_table>(cuelbo_table_read, data_file("stackloss.csv").c_str()),
                         "gaussian(stack_loss ~ 1)", nullptr);
  for (const char* family : {"meanfield", "fullrank", "softplus", "symmetric", "lowrank", "student",
                             "mixture", "flow"}) {
    SCOPED_TRACE(family);
    Family chosen{};
    parse(family, chosen);
    const Approximation expected = Approximation::full_rank(mean, cholesky).convert(chosen);
    const auto made = make<cuelbo_approximation>(cuelbo_approximation_convert, normal, family, 0);
    EXPECT_EQ(text(run(cuelbo_approximation_describe, made), "family"), family);
    EXPECT_EQ(parameters(made), expected.parameters());
    std::vector<double> draws(6);
    std::vector<double> densities(3);
    std::vector<double> constrained(6);
    succeed(cuelbo_approximation_draw(made, 3, 7, draws.data(), 6));
    succeed(cuelbo_approximation_log_density(made, draws.data(), 3, densities.data(), 3));
    succeed(cuelbo_model_constrain(c_positive, draws.data(), 3, constrained.data(), 6));
    EXPECT_EQ(draws, expected.draw(3, 7));
    EXPECT_EQ(densities, expected.log_density(draws));
    EXPECT_EQ(constrained, positive.constrain(draws));
  }
}

TEST_F(CApiBits, AnEstimatorOutlivesTheHandleOfItsContext) {
  const auto estimator = make<cuelbo_estimator>(cuelbo_estimator_create, c_context, c_model, c_q,
                                                options({{"samples", "512"}}));
  c_context.destroy();
  c_model.destroy();
  const Estimate expected = estimate(context, model, q, {.samples = 512});
  cuelbo_device_estimate result{};
  std::vector<double> gradient(10);
  EXPECT_THAT(cuelbo_estimator_enqueue(estimator, c_q, &result, gradient.data(), 9),
              refused("room for 9 numbers, but needs 10"));
  succeed(cuelbo_estimator_enqueue(estimator, c_q, &result, gradient.data(), 10));
  EXPECT_EQ(result.value, expected.value);
  EXPECT_EQ(result.standard_error, expected.standard_error);
  EXPECT_EQ(gradient, expected.gradient);
  succeed(cuelbo_estimator_enqueue(estimator, c_q, &result, gradient.data(), 10));
  EXPECT_NE(result.value, expected.value);
  EXPECT_NEAR(result.value, expected.value,
              5 * std::hypot(result.standard_error, expected.standard_error));
}

TEST_F(CApiBits, AFitAndItsFile) {
  const Fit expected =
      fit(context, model,
          {.family = Family::mean_field, .seed = 3, .start = q, .k = 16, .max_samples = 4096});
  const auto chosen =
      options({{"family", "meanfield"}, {"seed", "3"}, {"k", "16"}, {"max-samples", "4096"}});
  succeed(cuelbo_options_set_approximation(chosen, "start", c_q));
  const auto result = run(cuelbo_fit, c_context, c_model, chosen);
  EXPECT_EQ(json(result), to_json(expected));
  EXPECT_EQ(number(result, "log_evidence.value"), expected.log_evidence.value);
  EXPECT_EQ(parameters(make<cuelbo_approximation>(cuelbo_fit_approximation, result)),
            expected.q.parameters());
  double mean = 0;
  double sd = 0;
  succeed(cuelbo_fit_posterior(result, "glu", &mean, &sd));
  EXPECT_EQ(mean, expected.posterior.at(2).mean);
  EXPECT_EQ(sd, expected.posterior.at(2).sd);
  EXPECT_THAT(cuelbo_fit_posterior(result, "age", &mean, &sd),
              refused("it has (Intercept), npreg"));

  const TempDir folder;
  const auto path = folder.path() / "fit.json";
  succeed(cuelbo_fit_save(result, path.c_str()));
  EXPECT_EQ(json(run(cuelbo_fit_load, path.c_str())), to_json(expected));
}

TEST_F(CApiBits, ANetworkThatPredicts) {
  const char* call = "mlp(bmi ~ glu, hidden=2)";
  const std::vector<double> glucose{80, 160};
  FitOptions wanted{.max_iterations = 1, .max_samples = 1024};
  wanted.predict = Table().add_numbers("glu", glucose);
  wanted.training = {.rate = 0.02, .round_steps = 3, .warm_up = 2};
  const Fit expected = fit(context, model_of("pima.csv", call), wanted);

  const auto chosen = options({{"max-iterations", "1"},
                               {"max-samples", "1024"},
                               {"rate", "0.02"},
                               {"round-steps", "3"},
                               {"warm_up", "2"}});
  const auto rows = make<cuelbo_table>(cuelbo_table_create);
  succeed(cuelbo_table_add_numbers(rows, "glu", glucose.data(), glucose.size()));
  succeed(cuelbo_options_set_table(chosen, "predict", rows));
  const auto result = run(cuelbo_fit, c_context, pima(call), chosen);
  EXPECT_EQ(json(result), to_json(expected));
  EXPECT_EQ(numbers(result, "tables.predictions.row").size(), 2U);
  EXPECT_EQ(text(result, "findings.code"), expected.findings.at(0).code);
  EXPECT_EQ(text(result, "log_evidence.method"), "bound");
}

TEST_F(CApiBits, AComparison) {
  const Comparison expected =
      compare(context, {model_of("pima.csv", kPimaLarge), model}, {.max_samples = 4096});
  const auto large = pima(kPimaLarge);
  cuelbo_model* const models[]{large, c_model};
  const auto result = run(cuelbo_compare, c_context, models, 2, options({{"max-samples", "4096"}}));
  EXPECT_THAT(numbers(result, "models.rank"), ElementsAre(2, 1));
  EXPECT_THAT(numbers(result, "models.probability"),
              ElementsAre(expected.models[0].probability, expected.models[1].probability));
  const auto first = run(cuelbo_comparison_fit, result, 0);
  EXPECT_EQ(number(first, "log_bayes_factor.value"), expected.models[0].log_bayes_factor);
  EXPECT_EQ(parameters(make<cuelbo_approximation>(cuelbo_fit_approximation, first)),
            expected.models[0].fit.q.parameters());
  EXPECT_THAT(attempt(cuelbo_comparison_fit, result, 2), refused("index 2 is out of range"));
  EXPECT_THAT(attempt(cuelbo_comparison_fit, first, 0), refused("not a comparison"));
}

TEST_F(CApiBits, Variances) {
  const VarianceReport expected = variance(
      context, model, q, {{Gradient::reparam, Gradient::dreg}, {2, 4}, {Sampling::iid}, 64, 8, 5});
  const auto chosen = options({{"gradient", "reparam, dreg"},
                               {"sampling", "iid"},
                               {"samples", "64"},
                               {"repeats", "8"},
                               {"seed", "5"}});
  const double ks[]{2, 4};
  succeed(cuelbo_options_set_numbers(chosen, "k", ks, 2));
  const auto result = run(cuelbo_variance, c_context, c_model, c_q, chosen);
  const std::vector<double> variances = numbers(result, "rows.variance");
  ASSERT_EQ(variances.size(), 4U);
  for (size_t i = 0; i < variances.size(); ++i) {
    EXPECT_EQ(variances[i], expected.rows.at(i).variance);
    EXPECT_EQ(text(result, "rows.gradient", i), name(expected.rows.at(i).gradient));
  }
}

TEST_F(CApiBits, LogWeightsKeepTheirInfinities) {
  std::vector<double> weights = Approximation::mean_field(1).draw(1024);
  weights[5] = -std::numeric_limits<double>::infinity();
  const WeightsSummary expected = cuelbo::weights(context, weights, {.k = 8});
  const auto result =
      run(cuelbo_weights, c_context, weights.data(), weights.size(), options({{"k", "8"}}));
  EXPECT_EQ(number(result, "elbo.value"), weights[5]);
  EXPECT_EQ(number(result, "zero_weights"), 1);
  EXPECT_EQ(number(result, "iw_bound.value"), expected.iw_bound.value);
  EXPECT_EQ(number(result, "log_evidence.value"), expected.log_evidence.value);
  EXPECT_EQ(number(result, "log_evidence.ess"), expected.log_evidence.ess);
}

}  // namespace
}  // namespace cuelbo::test::c
