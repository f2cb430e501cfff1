#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "data/table_parts.hpp"
#include "models/vae/row_estimator.hpp"
#include "neural/neural.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

constexpr const char* kLinear = "vae(., latent=2, hidden=0, output=gaussian, noise=shared)";

/// Each row's -log density under a linear autoencoder, which is a multivariate normal's.
Vector exact_scores(const Fit& fit, const Matrix& rows) {
  const detail::Autoencoder& network = *fit.network;
  const Index columns = rows.cols();
  const RowMatrix decoder =
      detail::as_rows(std::span(network.weights)
                          .subspan(detail::to_size(network.shapes()[0].size()),
                                   detail::to_size(network.shapes()[1].size())),
                      columns);
  const auto column = [&](const char* name) {
    return detail::as_vector(fit.table("columns").numbers(name));
  };
  const Matrix loadings = decoder.topRows(network.latent) * column("scale").asDiagonal();
  const Vector mean =
      column("centre") + column("scale").cwiseProduct(decoder.bottomRows(1).transpose());
  const Eigen::LLT<Matrix> root(loadings.transpose() * loadings +
                                Matrix(column("noise").cwiseAbs2().asDiagonal()));
  return 0.5 * root.matrixL()
                   .solve(rows.transpose().colwise() - mean)
                   .colwise()
                   .squaredNorm()
                   .array() +
         root.matrixLLT().diagonal().array().log().sum() +
         static_cast<double>(columns) * kernels::kHalfLogTwoPi;
}

void expect_exact(const Scores& scores, const Vector& exact, double rounding) {
  const Eigen::ArrayXd errors = detail::as_vector(scores.table.numbers("score")) - exact;
  const Eigen::ArrayXd z =
      errors / (detail::as_vector(scores.table.numbers("se")).array() + rounding);
  EXPECT_LT(z.abs().maxCoeff(), 5);
  EXPECT_NEAR(z.square().mean(), 1, 5 * std::sqrt(2.0 / static_cast<double>(z.size())));
}

TEST_P(NeuralInFull, ALinearAutoencoderIsProbabilisticPca) {
  const Matrix rows = (40 * planar_rows(4000, 1)).array() + 1e6;
  const Matrix centred = rows.rowwise() - rows.colwise().mean();
  const Vector variances =
      (centred.transpose() * centred / 4000).selfadjointView<Eigen::Lower>().eigenvalues();
  // Tipping and Bishop (1999).
  const double best =
      -0.5 * (variances.tail(2).array().log().sum() + 4 * std::log(variances.head(4).mean()) + 6) -
      6 * kernels::kHalfLogTwoPi;
  const Fit f = fitted(table_from(rows), kLinear);
  EXPECT_TRUE(f.converged());
  EXPECT_NEAR(f.elbo.value / 4000, best, 0.05);
  EXPECT_LT(f.iw_bound.value, 4000 * best + 4 * f.iw_bound.standard_error);
  EXPECT_EQ(part_of(f.figures, "active_units").value, 2);
  const Scores scores = score(context(), f, table_from(rows));
  EXPECT_EQ(scores.unreliable, 0);
  expect_exact(scores, exact_scores(f, rows), 1e-5);

  const Scores fresh = score(context(), f, table_from((40 * planar_rows(20'000, 5)).array() + 1e6),
                             {.k = 64, .false_alarms = 0.05});
  EXPECT_NEAR(static_cast<double>(fresh.alarms) / 20'000, 0.05,
              4 * std::sqrt(0.05 * 0.95 * (1.0 / 600 + 1.0 / 20'000)));
}

TEST_P(Neural, RefiningAPoorEncoderFindsTheExactDensity) {
  const Matrix rows = planar_rows(12, 1);
  FitOptions options = brief();
  options.training.rate = 0.01;
  const Fit f = fitted(table_from(rows), kLinear, options);
  EXPECT_GT(f.trace.back(), f.trace.front());
  const Scores scores = score(context(), f, table_from(rows), {.k = 300, .refine = true});
  const Vector exact = exact_scores(f, rows);
  expect_exact(scores, exact, 1e-5);
  const Figure& gap = part_of(scores.figures, "amortisation_gap");
  EXPECT_GT(gap.value, 5 * gap.standard_error);
  EXPECT_NEAR(part_of(scores.figures, "refined_elbo").value, -exact.mean(), 0.1);
  EXPECT_NEAR(f.elbo.value / 12, part_of(scores.figures, "elbo").value,
              4 * (f.elbo.standard_error / 12 + gap.standard_error));
}

TEST_P(NeuralOnCpu, TheBoundsOfAPoorEncoderHaveTheErrorsThatTheyClaim) {
  constexpr int kSeeds = 100;
  const Table table = table_from(planar_rows(200, 1));
  FitOptions options = brief();
  options.k = 16;
  const Fit f = fitted(table, kLinear, options);
  const detail::Design& design = *f.model.design;
  const RowMatrix encoded =
      encode(design, f.network->features, table.data(), design.new_rows(table.data()));
  Vector elbos = Vector::Zero(kSeeds);
  Vector iw_bounds = Vector::Zero(kSeeds);
  for (int i = 0; i < kSeeds; ++i) {
    detail::RowEstimator estimator(context().session(), *f.network,
                                   {.seed = detail::to_size(i + 1), .bound_draws = f.k});
    const detail::RowSummaries rows = estimator.estimate(encoded).encoded;
    for (const kernels::RowSummary& row : rows) {
      elbos[i] += row.mean;
      iw_bounds[i] += row.log_mean_weight;
    }
  }
  const auto sd = [](const Vector& x) {
    return std::sqrt((x.array() - x.mean()).square().sum() / (kSeeds - 1));
  };
  // Three standard errors of a ratio of two sds, each from at least 100 values.
  EXPECT_NEAR(f.elbo.standard_error / sd(elbos), 1, 0.3);
  EXPECT_NEAR(f.iw_bound.standard_error / sd(iw_bounds), 1, 0.3);
  EXPECT_TRUE(f.elbo.reliable);
}

TEST_P(NeuralInFull, OnHeldOutDigitsTheBoundsAreInOrder) {
  const Table digits = table_of("digits");
  std::vector<std::size_t> parts[2];
  for (std::size_t row = 0; row < digits.rows(); ++row) parts[row % 8 == 0 ? 1 : 0].push_back(row);
  const Fit f = fitted(detail::pick_rows(digits.data(), parts[0]), "vae(. - label, hidden=64)",
                       {.max_iterations = 10});
  EXPECT_THAT(f.model.warnings, Contains(HasSubstr("how they may vary: 'p0'")));
  const Scores scores =
      score(context(), f, detail::pick_rows(digits.data(), parts[1]), {.refine = true});
  for (const char* name : {"amortisation_gap", "approximation_gap"})
    EXPECT_GT(part_of(scores.figures, name).value, 4 * part_of(scores.figures, name).standard_error)
        << name;
}

TEST_P(NeuralOnCpu, EveryBoundTrainsAndTheTrueElboIsReported) {
  const Matrix rows = planar_rows(300, 1);
  for (const Bound& bound :
       {Bound::importance_weighted(8), Bound::renyi(4, 0.5), Bound::beta_weighted(0.1),
        Bound::annealed(0.5), Bound::ciwae(4, 0.5), Bound::thermodynamic(4, 3)}) {
    const Fit f =
        fitted(table_from(rows), kLinear, {.max_iterations = 10, .k = 2048, .bound = bound});
    const double truth = -exact_scores(f, rows).sum();
    EXPECT_GT(f.trace.back(), f.trace.front() + 1) << name(bound.kind);
    EXPECT_LT(f.elbo.value, truth) << name(bound.kind);
    EXPECT_LT(f.iw_bound.value, truth + 4 * f.iw_bound.standard_error) << name(bound.kind);
    EXPECT_NEAR(
        part_of(f.figures, "reconstruction_per_row").value - part_of(f.figures, "kl_per_row").value,
        f.elbo.value / 300, 1e-9);
  }
}

TEST_P(NeuralInFull, AwkwardColumnsTrainAndAreScoredInTheirOwnUnits) {
  Matrix rows = planar_rows(400, 1);
  rows.col(1) = rows.col(1).cwiseQuotient(
      normal_matrix(400, 1, 9).cwiseAbs2());  // tails far heavier than a Cauchy's
  rows.col(2).setConstant(0.1);
  rows(7, 3) = 1e200;
  for (const char* call :
       {"vae(., latent=2, hidden=8)", "vae(., latent=2, hidden=8, output=gaussian)"}) {
    const Fit f = fitted(table_from(rows), call, {.max_iterations = 4});
    const Scores scores = score(context(), f, table_from(rows), {.k = 64});
    EXPECT_EQ(scores.strangest.numbers("row")[0], 8);
    EXPECT_EQ(scores.strangest.text("column1")[0], "x3");
    EXPECT_EQ(scores.strangest.numbers("reliable")[0], 0);
    EXPECT_TRUE(detail::as_vector(scores.table.numbers("score")).allFinite());

    // Powers of two leave the standardised values as they were.
    Matrix rescaled = rows;
    rescaled.col(0) *= 0x1p-200;
    rescaled.col(4) *= 0x1p100;
    const Scores again = score(context(), fitted(table_from(rescaled), call, {.max_iterations = 4}),
                               table_from(rescaled), {.k = 64});
    EXPECT_NEAR(again.table.numbers("score")[0],
                scores.table.numbers("score")[0] - 100 * std::log(2), 1e-6);
  }
}

TEST_P(NeuralOnCpu, NeitherRoundingNorCodesForNoValueSetAScale) {
  const Values x = normals(1000, 1);
  Values bid;
  Values ask;
  Values coded = x;
  Values halt(1000);
  halt[3] = 1;
  for (std::size_t i = 0; i < x.size(); ++i) {
    bid.push_back(std::round(58'500 + 100 * x[i]) / 100);
    ask.push_back(std::round(58'501 + 100 * x[i] + (i % 3 == 0 ? 1 : 0)) / 100);
    if (i % 50 == 0) coded[i] = 9'999'999'999;
  }
  const Table t = Table()
                      .add_numbers("bid", bid)
                      .add_numbers("ask", ask)
                      .add_numbers("coded", coded)
                      .add_numbers("halt", halt);
  const Fit f = fitted(t, "vae(I(ask - bid) + coded + halt, latent=1, hidden=0)");
  EXPECT_THAT(f.model.warnings,
              Contains(HasSubstr("Over 1% of 'coded' is as far out as 9999999999")));
  EXPECT_GT(f.table("columns").numbers("noise")[0], 0.00399);
  EXPECT_LT(f.table("columns").numbers("noise")[1], 2);
  const Table fresh = Table()
                          .add_numbers("bid", {5, 5})
                          .add_numbers("ask", {5.01, 5.01})
                          .add_numbers("coded", {0, 0})
                          .add_numbers("halt", {0, 1});
  const Values scores = score(context(), f, fresh).table.numbers("score");
  EXPECT_NEAR(scores[1] - scores[0], -std::log(1.5 / 1000), 0.5);
}

TEST_P(Neural, AScoreThatIsAllRoundingIsNotReliable) {
  Matrix rows = planar_rows(4, 1);
  const Fit f = fitted(table_from(rows), kLinear, brief(0));
  rows(0, 0) = 1e11;
  EXPECT_EQ(score(context(), f, table_from(rows), {.k = 64}).table.numbers("reliable")[0], 0);
}

TEST_P(NeuralOnCpu, ADotLeavesOutLabelsAndAnyNameIsSaved) {
  const TempDir dir;
  std::string text = "OrderID,countdown,day,.,paid,cost\n";
  for (int i = 0; i < 20; ++i)
    text += fmt::format("{},{},{}.12.1999,{},{},$5\n", i * 7 % 20, 99 - i, 1 + i * 3 % 20, i % 3,
                        i % 4);
  const Table t = read_table(dir.write("in.csv", text));
  EXPECT_THAT(refusal(t, "vae(.)"), HasSubstr("'$5' cannot be read as a number"));
  FitOptions options = brief();
  options.training.checkpoint = dir.path() / "checkpoint";
  save_fit(fitted(t, "vae(. - cost)", options), dir.path() / "fit");
  const Fit f = load_fit(dir.path() / "fit");
  EXPECT_THAT(f.table("columns").text("column"), testing::ElementsAre("`.`", "paid"));
  const Table swapped = Table()
                            .add_numbers("paid", t.numbers("paid"))
                            .add_numbers(".", t.numbers("."))
                            .add_numbers("cost", t.numbers("."));
  EXPECT_THAT(refusal(swapped, "vae(. - cost)", options), HasSubstr("it is of other data"));
  EXPECT_THAT(error_from([&] {
                return score(context(), f, Table().add_numbers(".", {1}).add_text("paid", {"yes"}));
              }),
              HasSubstr("'yes' is text"));
}

TEST_P(NeuralOnCpu, FlagsAndCountsHaveMassesThatSumToOne) {
  const Values cause = normals(500, 1);
  std::vector<std::string> flags;
  Values counts;
  for (const double x : cause) {
    flags.emplace_back(x > 0 ? "Yes" : "no");
    counts.push_back(std::floor(std::exp(x / 2 + 0.5)));
  }
  const Fit f = fitted(Table().add_text("on", flags).add_numbers("n", counts),
                       "vae(., latent=1, hidden=8, output=poisson)");
  EXPECT_TRUE(f.model.observations.discrete);
  Values on;
  Values n;
  for (int count = 0; count < 40; ++count) {
    on.insert(on.end(), {0, 1});
    n.insert(n.end(), 2, count);
  }
  const Scores all = score(context(), f, Table().add_numbers("n", n).add_numbers("on", on),
                           {.k = 20'000, .refine = true});
  const Eigen::ArrayXd masses = (-detail::as_vector(all.table.numbers("score")).array()).exp();
  EXPECT_NEAR(masses.sum(), 1,
              4 * (masses * detail::as_vector(all.table.numbers("se")).array()).matrix().norm());
  EXPECT_THAT(error_from([&] {
                return score(context(), f,
                             Table().add_numbers("n", {1, 0.5}).add_numbers("on", {0, 1}));
              }),
              HasSubstr("column 'n', row 2: 0.5 is not allowed"));
}

TEST_P(NeuralOnCpu, IndependentColumnsCollapseThePosteriorWithAWarning) {
  const Fit f =
      fitted(table_from(normal_matrix(4000, 3, 1)), "vae(., latent=2, hidden=0, output=gaussian)",
             {.bound = Bound::beta_weighted(2)});
  EXPECT_EQ(part_of(f.figures, "active_units").value, 0);
  EXPECT_THAT(f.warnings, Contains(HasSubstr("no latent unit is active")));
}

TEST_P(NeuralInFull, DivergenceKeepsTheBestWeightsAndSaysSo) {
  const Table table = table_from(planar_rows(200, 1));
  const Fit lost = fitted(table, "vae(., hidden=8, output=gaussian)", {.training = {.rate = 1e9}});
  EXPECT_EQ(lost.stop, Stop::diverged);
  EXPECT_THAT(lost.warnings,
              Contains(HasSubstr("Training diverged 4 times. It went back to its best weights")));
  EXPECT_EQ(
      lost.network->weights,
      fitted(table, "vae(., hidden=8, output=gaussian)", {.max_iterations = 0}).network->weights);
  const Fit saved = fitted(table, "vae(., hidden=8, output=gaussian)", {.training = {.rate = 30}});
  EXPECT_THAT(saved.warnings, Contains(HasSubstr("on at a lower rate")));
  EXPECT_GT(saved.elbo.value, lost.elbo.value + 200);
}

TEST_P(NeuralOnCpu, InterruptedTrainingResumesToTheSameBits) {
  const TempDir dir;
  const Table table = table_from(planar_rows(100, 1));
  for (const char* call : {"vae(., latent=2, hidden=8)", "mlp(x0 ~ ., hidden=4)"}) {
    FitOptions options = brief(60);
    const std::string whole = to_json(fitted(table, call, options));
    options.training.checkpoint = dir.path() / std::string(call, 3);
    int rounds = 0;
    Context interrupted({.device = Device::cpu, .threads = 1, .progress = [&](const Progress& p) {
                           return !p.task.starts_with("training") || ++rounds % 25 != 0;
                         }});
    EXPECT_THROW(fit(interrupted, make_model(table, call), options), Cancelled);
    EXPECT_EQ(to_json(fitted(table, call, options)), whole);
    EXPECT_EQ(to_json(fit(interrupted, make_model(table, call), options)), whole);
    EXPECT_EQ(rounds, 25);
    EXPECT_THAT(refusal(table_from(planar_rows(100, 2)), call, options),
                HasSubstr("it is of other data"));
    std::filesystem::resize_file(options.training.checkpoint, 500);
    EXPECT_THAT(refusal(table, call, options), HasSubstr("it is damaged"));
  }
}

TEST_P(NeuralOnCpu, BadNetworkInputNamesItsCause) {
  const Table t = table_from(planar_rows(20, 1));
  for (const auto& [call, message] : {std::pair{"vae(., latent=0)", "latent must be from 1 to 256"},
                                      {"vae(., hidden=c(8, 0))", "hidden must be 0, or"},
                                      {"vae(., hidden=c(4096, 4096))", "weights, and the limit is"},
                                      {"vae(., output=guassian)", "did you mean 'gaussian'?"},
                                      {"vae(., output=bernoulli)", "column 'x0', row 1:"},
                                      {"vae(x0:x1)", "columns joined by '+'"},
                                      {"vae(x0 ~ x1)", "vae takes no '~'"},
                                      {"mlp(x0 ~ 0 + x1)", "always has biases"},
                                      {"mlp(x0 ~ x1, output=poisson)", "is a count"}}) {
    EXPECT_THAT(refusal(t, call), HasSubstr(message));
  }
  EXPECT_THAT(
      refusal(t, "vae(.)",
              {.bound = Bound::importance_weighted(4), .training = {.gradient = Gradient::stl}}),
      HasSubstr("use dreg"));
  EXPECT_THAT(refusal(t, "vae(.)", {.bound = Bound::jackknife(8)}), HasSubstr("is no bound"));
  EXPECT_THAT(refusal(t, "vae(.)", {.bound = Bound::cubo()}),
              HasSubstr("cannot be trained on cubo"));
  EXPECT_THAT(refusal(t, "vae(.)", {.training = {.validation = 1}}),
              HasSubstr("validation must be from 0 to 0.9"));
  EXPECT_THAT(refusal(t, "mlp(x0 ~ .)", {.training = {.validation = 0.1}}),
              HasSubstr("takes no validation"));
  EXPECT_THAT(refusal(t, "gaussian(x0 ~ .)", {.training = {.rate = 0.1}}), HasSubstr("takes no"));
  EXPECT_THAT(error_from([&] { return score(context(), fitted(t, "normal(x0)"), t); }),
              HasSubstr("needs the fit of a vae"));
}

}  // namespace
}  // namespace cuelbo::test
