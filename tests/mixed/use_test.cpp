// Mixed models, likelihoods and formulas as their users meet them: beside R, saved, and mistyped.
#include <fstream>
#include <nlohmann/json.hpp>

#include "mixed/mixed.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

nlohmann::json r_answers() {
  return nlohmann::json::parse(std::ifstream(data_file("r_answers.json")));
}

// A mode is within a small part of an sd of the mean, and less nearly so for a skewed scale.
TEST_F(Mixed, SummariesAgreeWithR) {
  for (const nlohmann::json& answer : r_answers()) {
    SCOPED_TRACE(answer["call"].get<std::string>());
    const Fit result = fitted(data_table(answer["data"]), answer["call"],
                              {.max_samples = 1024 * (answer["data"] == "verbagg" ? 1 : 4)});
    EXPECT_TRUE(result.log_evidence.reliable);
    const nlohmann::json errors = answer.value("errors", nlohmann::json::object());
    for (const auto& [name, estimate] : answer["estimates"].items()) {
      const ParameterSummary& own = summary_of(result, name);
      EXPECT_NEAR(own.median, estimate.get<double>(), (errors.contains(name) ? 0.3 : 0.8) * own.sd)
          << name;
      if (!errors.contains(name)) continue;
      EXPECT_NEAR(own.sd / errors[name].get<double>(), 1.05, 0.17) << name;
    }
    for (std::size_t i = 0; const double effect : answer.value("effects", Numbers())) {
      const Table& all = result.table("effects");
      EXPECT_NEAR(all.numbers("effect")[i], effect, 0.25 * all.numbers("sd")[i]);
      EXPECT_NEAR((all.numbers("high")[i] - all.numbers("low")[i]) / all.numbers("sd")[i], 3.92,
                  0.4);
      ++i;
    }
    if (!answer.contains("fitted")) continue;
    const Table curve = predict(context_, result, data_table(answer["data"])).table;
    for (std::size_t i = 0; const double theirs : answer["fitted"]) {
      EXPECT_NEAR(curve.numbers("fitted")[i], theirs,
                  0.07 * (curve.numbers("high")[i] - curve.numbers("low")[i]));
      ++i;
    }
  }
}

// A basis that was learned again from three rows would differ, or fail.
TEST_F(Mixed, SavedFitsGiveAFewRowsThePredictionsThatAllGet) {
  const TempDir folder;
  const Table all = data_table("biochemists");
  Table few;
  for (const std::string& name : all.column_names()) {
    if (name == "art") continue;
    if (!all.is_text(name))
      few.add_numbers(name, {all.numbers(name).begin(), all.numbers(name).begin() + 3});
    if (all.is_text(name))
      few.add_text(name, {all.text(name)[0], all.text(name)[1], all.text(name)[2]});
  }
  for (const auto& [call, column] :
       {std::pair(
            "negbin(art ~ ns(ment, 3) + poly(kid5, 2) + relevel(mar, Single), zero_inflated=true)",
            "y_high"),
        {"student(art ~ bs(ment, 4) + scale(kid5), df=3)", "fitted"},
        {"gaussian(art ~ s(ment, k=6) + (ment | kid5:fem))", "high"},
        {"ordinal(kid5 ~ ment + (1 | fem:mar))", "p[2]"},
        {"multinomial(kid5 ~ scale(ment))", "p[1]"}}) {
    const Fit result = fitted(all, call, {.max_samples = 1024});
    save_fit(result, folder.path() / "fit.json");
    const Fit loaded = load_fit(folder.path() / "fit.json");
    EXPECT_EQ(to_json(loaded), to_json(result)) << call;
    const Table whole = predict(context_, result, all).table;
    const Table some = predict(context_, loaded, few).table;
    for (std::size_t i = 0; i < 3; ++i)
      EXPECT_NEAR(some.numbers(column)[i], whole.numbers(column)[i], 1e-9) << call;
  }
}

TEST_F(Mixed, PredictionsCoverNewRowsAndNewGroups) {
  constexpr std::size_t kRows = 900;
  const Numbers x = draw_.normals(kRows);
  const Numbers effects = draw_.normals(2 * kRows);
  const std::vector<std::pair<std::string, std::function<double(double)>>> laws{
      {"weibull(y ~ x + (x | g))",
       [&](double eta) { return std::exp(eta) * std::pow(draw_.gamma(1), 1 / 3.0); }},
      {"beta(y ~ x + (x || g))", [&](double eta) {
         const double first = logistic_of(eta) * draw_.gamma(30 * logistic_of(eta));
         return first / (first + logistic_of(-eta) * draw_.gamma(30 * logistic_of(-eta)));
       }}};
  for (const auto& [call, response] : laws) {
    const auto table_for = [&](const Numbers& groups) {
      return xy_table(x, by_row(kRows,
                                [&](std::size_t i) {
                                  const auto g = 2 * static_cast<std::size_t>(groups[i]);
                                  return response(0.5 * x[i] + 0.6 * effects[g] +
                                                  0.3 * effects[g + 1] * x[i]);
                                }))
          .add_numbers("g", groups);
    };
    const Fit result = fitted(table_for(runs(kRows, 9)), call, {.max_samples = 1024});
    EXPECT_TRUE(result.log_evidence.reliable) << call;
    for (const std::size_t length : {9, 1}) {
      const Table fresh = table_for(runs(kRows, length));
      const Table bands = predict(context_, result, fresh, {.coverage = 0.8}).table;
      double inside = 0;
      for (std::size_t i = 0; i < kRows; ++i) {
        const double y = fresh.numbers("y")[i];
        inside += y > bands.numbers("y_low")[i] && y < bands.numbers("y_high")[i] ? 1 : 0;
      }
      // The fitted sds have errors too, as large as the count's own.
      EXPECT_NEAR(inside / kRows, 0.8, 4 * std::sqrt(2 * 0.16 / kRows)) << call;
      EXPECT_EQ(bands.numbers("new_level").back(), length == 1 ? 1 : 0);
    }
  }
}

TEST_F(Mixed, EachNewRowHasItsOwnTrialsOrOne) {
  const Table old = Table().add_numbers("won", {3, 4, 2}).add_numbers("lost", {7, 5, 8});
  const double missing = std::nan("");
  const Table rows =
      Table().add_numbers("won", {missing, 2, 1}).add_numbers("lost", {4, 8, missing});
  const Table all = predict(context_, quick(old, "logistic(cbind(won, lost) ~ 1)"), rows).table;
  EXPECT_NEAR(all.numbers("fitted")[0], 9.0 / 29, 0.02);
  EXPECT_DOUBLE_EQ(all.numbers("fitted")[1], 10 * all.numbers("fitted")[0]);
  EXPECT_DOUBLE_EQ(all.numbers("fitted")[2], all.numbers("fitted")[0]);
}

// A Weibull's mean grows faster than any power as its shape nears 0.
TEST_F(Mixed, DrawsOfNoWeightDoNotSwampAPrediction) {
  const Table table =
      Table().add_numbers("g", runs(60, 6)).add_numbers("t", by_row(60, [&](std::size_t) {
                                                          return 4 *
                                                                 std::pow(draw_.gamma(1), 1.0 / 3);
                                                        }));
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const Fit result = fitted(table, "weibull(t ~ (1 | g), weights=g - g + 1)",
                              {.seed = seed, .max_samples = 1024});
    EXPECT_NEAR(predict(context_, result, table).table.numbers("fitted")[0],
                4 * std::tgamma(4.0 / 3), 1);
  }
}

TEST_F(Mixed, ClassProbabilitiesFollowTheTablesShares) {
  const Table housing = data_table("housing");
  for (const char* call : {"ordinal(Sat ~ Infl + Type, weights=Freq, levels=c(Low, Medium, High))",
                           "multinomial(Sat ~ Infl + Type, weights=Freq)"}) {
    const Table shares = predict(context_, quick(housing, call), housing).table;
    const Numbers& counts = housing.numbers("Freq");
    for (const auto& [name, count] :
         {std::pair("p[Low]", 567), {"p[Medium]", 446}, {"p[High]", 668}})
      EXPECT_NEAR(
          std::inner_product(counts.begin(), counts.end(), shares.numbers(name).begin(), 0.0),
          count, 4)
          << call;
  }
}

TEST_F(Mixed, LeaveOneOutIsTheRatioOfEvidences) {
  constexpr std::size_t kRows = 24;
  const Numbers x = draw_.normals(kRows);
  const Numbers effects = draw_.normals(kRows);
  const Table table =
      xy_table(
          x, by_row(kRows,
                    [&](std::size_t i) { return draw_.count(std::exp(1 + 0.7 * effects[i / 3])); }))
          .add_numbers("g", runs(kRows, 3))
          .add_numbers("h", runs(kRows, 6));
  for (const char* start : {"poisson(y ~ (1 | h/g)", "gaussian(y ~ (x | g)",
                            "negbin(y ~ x, zero_inflated=true, priors=c(phi=exponential(1))"}) {
    const std::string call = start + std::string(", prior_scale=2, standardize=false, weights=w)");
    const auto without = [&](std::size_t row) {
      return Table(table).add_numbers("w",
                                      by_row(kRows, [row](std::size_t i) { return i != row; }));
    };
    const Fit whole = fitted(without(kRows), call, {.max_samples = 8192, .loo = true});
    for (const std::size_t row : {0, 13}) {
      const Evidence rest = fitted(without(row), call, {.max_samples = 8192}).log_evidence;
      const double error = std::hypot(rest.standard_error, whole.log_evidence.standard_error, 0.02);
      EXPECT_NEAR(whole.table("loo").numbers("loo")[row], whole.log_evidence.value - rest.value,
                  4 * error)
          << call;
    }
  }
}

TEST_F(Mixed, NamedPriorsReachTheScalesAndSensitivityMatchesRefits) {
  const Table sleep = data_table("sleepstudy");
  const auto call = [](double sd) {
    return fmt::format(
        "gaussian(Reaction ~ Days + (Days | Subject), priors=c(sd(Days | Subject)=half_normal({}), "
        "cor(Subject)=lkj(200)))",
        sd);
  };
  const Comparison c =
      compare(context_, make_models(sleep, {call(8), "gaussian(Reaction ~ Days + (1 | Subject))"}),
              {.max_samples = 8192});
  const ComparedModel& own = c.models[0];
  const auto change =
      std::ranges::find(own.sensitivity, "sd(Days | Subject)", &PriorSensitivity::prior);
  ASSERT_NE(change, own.sensitivity.end());
  const Evidence wide = quick(sleep, call(32)).log_evidence;
  EXPECT_NEAR(change->wider, wide.value - own.fit.log_evidence.value,
              4 * std::hypot(change->standard_error, wide.standard_error,
                             own.fit.log_evidence.standard_error));
  const Fit raw = quick(sleep,
                        "gaussian(Reaction ~ Days + (Days | Subject), standardize=false, "
                        "priors=c(cor(Intercept, Days | Subject)=lkj(200)))");
  EXPECT_NEAR(summary_of(raw, "cor(Intercept, Days | Subject)").sd, 1 / std::sqrt(401), 0.005);
}

TEST_F(Mixed, MistakesAreNamed) {
  const Table table = Table()
                          .add_numbers("y", {0.2, 0.5, 1, 0.7, 0.1, 0.9})
                          .add_numbers("x", {1, 3, 2, 5, 4, 7})
                          .add_numbers("g", runs(6, 2))
                          .add_numbers("h", runs(6, 2))
                          .add_numbers("one", Numbers(6, 1))
                          .add_numbers("status", {1, 2, 1, 1, 2, 1})
                          .add_text("grade", {"low", "high", "mid", "low", "mid", "high"});
  for (const auto& [call, message] : std::vector<std::pair<std::string, std::string>>{
           {"beta(y ~ x)",
            "column 'y', row 3: 1 is not allowed: a beta response is above 0 and below 1"},
           {"weibull(y - 0.5 ~ x)", "row 1: -0.3 is not allowed"},
           {"weibull(y ~ x, censored=status)",
            "column 'status', row 2: 2 is not allowed: censored is 1 or true"},
           {"weibull(y ~ x, censored=grade)", "column 'grade', row 1: 'low' is not allowed"},
           {"gamma(y ~ x, censored=one)",
            "only gaussian, lognormal and weibull models take censored"},
           {"gaussian(y ~ x, zero_inflated=true)",
            "only poisson and negbin models take zero_inflated"},
           {"gaussian(y ~ x, df=3)", "only student models take df"},
           {"student(y ~ x, df=many)", "df must be a number, or unknown"},
           {"gaussian(y ~ x, weights=g - 1)", "row 1: -1 is not allowed: a weight"},
           {"gaussian(y ~ x, weights=one - 1)", "every weight"},
           {"ordinal(grade ~ x)", "'grade' is text, whose order cannot be guessed"},
           {"ordinal(ordered(grade) ~ x)", "'grade' is text, whose order cannot be guessed"},
           {"ordinal(grade ~ x, levels=c(low, high))", "row 3: 'mid' is not among the levels"},
           {"multinomial(grade ~ x, ref=top)", "the reference level 'top'"},
           {"multinomial(one ~ x)", "'one' has 1"},
           {"gaussian(y ~ (one | g))", "'one' is 1 in every row used"},
           {"gaussian(y ~ (1 | g) + (x | g))", "'(Intercept)' varies by g in two terms"},
           {"gaussian(y ~ (x | g), nodes=9)", "nodes needs a (1 | g)"},
           {"gaussian(y ~ (x | g), prior=g)", "prior=g is for plain rows"},
           {"gaussian(y ~ (x + status | g), priors=c(cor(x, status | g)=lkj(2)))", "cor(g)=lkj(2)"},
           {"gaussian(y ~ (x | g), priors=c(sd(z | g)=exponential(1)))", "sd(x | g)"},
           {"gaussian(y ~ poly(status, 3))", "it needs 4 distinct values of status"},
           {"gaussian(I(2 * x) ~ x + (1 | g) + (1 | status))", "fit the response exactly"},
           {"weibull(Surv(y, one) ~ x)", "censored=1 - event"},
           {"weibull(y | cens(one) ~ x)", "are options"},
           {"weibull(y ~ x, censored=!one)", "1 - x"},
           {"gaussian(y ~ s(x, g))", "takes one variable"},
           {"gaussian(y ~ splines::ns(x, df=0))", "df of ns()"},
           {"poisson(cbind(x, g) ~ 1)", "only logistic and probit"}})
    EXPECT_THAT(refusal(table, call), HasSubstr(message)) << call;
  for (const auto& [terms, message] :
       {std::pair("(1 | one) + (1 | g)", "one has only one level"),
        {"(1 | g) + (1 | h)", "h groups the rows just as g does"},
        {"(h | g)", "h never varies within a level of g"},
        {"(x | g)", "g has as many effects as there are rows"},
        {"x, censored=one", "every row is censored"},
        {"grade + (1 | grade)", "each level of grade has a coefficient too"}}) {
    EXPECT_THAT(make_model(table, fmt::format("gaussian(y ~ {})", terms)).info().warnings,
                Contains(HasSubstr(message)));
  }
}

class MixedOnAnyDevice : public OnPlatform {};

TEST_P(MixedOnAnyDevice, SayThatTheHostDidTheWork) {
  const Fit result =
      fit(context(),
          make_model(data_table("penicillin"), "gaussian(diameter ~ (1 | plate) + (1 | sample))"),
          {.max_samples = 1024});
  EXPECT_TRUE(result.log_evidence.reliable);
  EXPECT_EQ(result.placement.device, Device::cpu);
}

INSTANTIATE_TEST_SUITE_P(On, MixedOnAnyDevice, testing::ValuesIn(platforms()), platform_name);

}  // namespace
}  // namespace cuelbo::test
