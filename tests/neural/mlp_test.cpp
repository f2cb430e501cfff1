#include "data/table_parts.hpp"
#include "neural/neural.hpp"

namespace cuelbo::test {
namespace {

/// Every nth row from `first` on, or all the others.
Table fold(const Table& table, std::size_t n, std::size_t first, bool held_out) {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if ((row % n == first) == held_out) rows.push_back(row);
  }
  return detail::pick_rows(table.data(), rows);
}

TEST_P(NeuralInFull, WithNoHiddenLayerTheElboIsARegressionsMeanFieldOne) {
  const Fit f =
      fitted(table_of("pima"), "mlp(type ~ npreg + glu + bmi + ped, hidden=0, prior_scale=10)");
  const double truth = truth_for("regressions")[0]["elbo_meanfield"];
  EXPECT_LT(f.elbo.value, truth + 4 * f.elbo.standard_error);
  EXPECT_GT(f.elbo.value, truth - 0.1);
  EXPECT_NEAR(f.table("weights").numbers("mean")[1], 1.148, 0.02);
}

TEST_P(Neural, AnMlpsPredictionsAreThoseOfItsWeights) {
  FitOptions options = brief();
  options.predict = Table().add_numbers("x1", {0, 50});
  options.coverage = 0.9;
  const Matrix rows = planar_rows(8, 1);
  const Fit f = fitted(table_from(rows), "mlp(x0 ~ x1, hidden=0)", options);
  EXPECT_GT(f.trace.back(), f.trace.front());
  const auto standard = [&](Index j) {
    return std::pair{rows.col(j).mean(),
                     (rows.col(j).array() - rows.col(j).mean()).matrix().norm() / std::sqrt(7)};
  };
  const double x = (50 - standard(1).first) / standard(1).second;
  const Values& means = f.table("weights").numbers("mean");
  const Values& sds = f.table("weights").numbers("sd");
  const Table& p = f.table("predictions");
  const double sd = standard(0).second * std::hypot(x * sds[0], sds[1]);
  EXPECT_NEAR(p.numbers("fitted")[1],
              standard(0).first + standard(0).second * (x * means[0] + means[1]),
              4 * p.numbers("se")[1]);
  // A 5% point of 512 draws has an error of 0.093 sd.
  EXPECT_NEAR(p.numbers("high")[1] - p.numbers("low")[1], 2 * 1.645 * sd,
              4 * 0.093 * std::sqrt(2) * sd);
}

TEST_P(NeuralOnCpu, IntervalsCoverHeldOutRowsOfRealData) {
  const Table pima = table_of("pima");
  double covered = 0;
  for (std::size_t first = 0; first < 3; ++first) {
    const Table held = fold(pima, 3, first, true);
    const Fit f = fitted(fold(pima, 3, first, false), "mlp(bmi ~ .)",
                         {.max_samples = 1 << 18, .predict = held, .coverage = 0.9});
    const Table& p = f.table("predictions");
    for (std::size_t i = 0; const double y : held.numbers("bmi")) {
      covered += p.numbers("y_low")[i] < y && y < p.numbers("y_high")[i] ? 1 : 0;
      ++i;
    }
  }
  EXPECT_NEAR(covered / 532, 0.9, 0.05);
}

TEST_P(NeuralOnCpu, ANetworkBeatsALineOnACurveWhateverItsLooseness) {
  const Comparison c = compare(
      context(), make_models(table_of("mcycle"), {"mlp(accel ~ times)", "gaussian(accel ~ times)"}),
      {.max_samples = 1 << 18});
  EXPECT_EQ(c.models[0].rank, 1);
  EXPECT_TRUE(c.models[0].fit.log_evidence.lower_bound);
  // A Gaussian process leaves 22.5, and a line 46.
  EXPECT_LT(c.models[0].fit.posterior[0].mean, 26);
}

TEST_P(NeuralOnCpu, AnMlpClassifiesHeldOutDigits) {
  const Table digits = table_of("digits");
  const Table held = fold(digits, 5, 0, true);
  const Fit f = fitted(fold(digits, 5, 0, false), "mlp(factor(label) ~ .)",
                       {.max_iterations = 8, .max_samples = 1 << 17, .predict = held});
  const std::vector<std::string> classes = f.table("predictions").text("class");
  double right = 0;
  for (std::size_t i = 0; i < classes.size(); ++i)
    right += std::stod(classes[i]) == held.numbers("label")[i] ? 1 : 0;
  EXPECT_GT(right / 360, 0.93);
}

TEST_P(NeuralOnCpu, NewRowsAreCodedAsTheFittedOnesWere) {
  const Table quine = table_of("quine");
  FitOptions options = brief(20);
  options.max_samples = 1 << 20;
  options.predict =
      detail::pick_rows(quine.data(), std::vector<std::size_t>{145});  // one level of each factor
  const Fit f = fitted(quine, "mlp(Days ~ ., output=poisson, hidden=4)", options);
  EXPECT_NEAR(f.table("predictions").numbers("fitted")[0], f.table("rows").numbers("fitted")[145],
              6 * f.table("rows").numbers("se")[145]);
  options.predict = Table().add_text("Age", {"F9"});
  EXPECT_THAT(refusal(quine, "mlp(Days ~ Age)", options),
              HasSubstr("row 1: the level 'F9' was not among the fitted rows"));
}

}  // namespace
}  // namespace cuelbo::test
