#include "models/regression/spec.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/specs.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::detail {
namespace {

using namespace std::string_literals;
using test::error_from;
using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Table table_of(std::vector<double> y, std::vector<double> x) {
  Table table;
  table.add_numbers("y", std::move(y)).add_numbers("x", std::move(x));
  return table;
}

RegressionSpec specify(const Table& table, const std::string& call) {
  return specify_regressions(table, {call}, {})[0];
}

std::string complaint(const Table& table, const std::string& call) {
  return error_from([&] { return specify(table, call); });
}

auto near(const std::vector<double>& expected) { return Pointwise(DoubleNear(1e-12), expected); }

std::vector<std::string> priors_of(const RegressionSpec& spec) {
  std::vector<std::string> priors;
  priors.reserve(spec.info.parameters.size());
  for (const Parameter& p : spec.info.parameters) priors.push_back(p.name + " ~ " + p.prior);
  return priors;
}

TEST(RegressionSpec, DescribesABinomialModel) {
  const RegressionSpec spec = specify(read_table(test::data_file("menarche.csv")),
                                      " probit(Menarche ~ ., trials=Total, prior_scale=10) ");
  EXPECT_EQ(spec.info.call, "probit(Menarche ~ ., trials=Total, prior_scale=10)");
  EXPECT_EQ(spec.likelihood, Likelihood::probit);
  EXPECT_EQ(spec.info.observations.rows, 25U);
  EXPECT_TRUE(spec.info.observations.discrete);
  EXPECT_EQ(spec.trials[0], 376);
  EXPECT_THAT(priors_of(spec), ElementsAre("(Intercept) ~ Normal(0, 10)", "Age ~ Normal(0, 10)"));
}

TEST(RegressionSpec, ListsThePositiveParameterLast) {
  for (const auto& [model, prior] :
       std::vector<std::pair<std::string, std::string>>{{"gaussian", "sigma ~ HalfNormal(3)"},
                                                        {"student", "sigma ~ HalfNormal(3)"},
                                                        {"negbin", "phi ~ Gamma(0.1, 0.00618)"},
                                                        {"gamma", "shape ~ LogNormal(3, 5)"}}) {
    const RegressionSpec spec = specify(table_of({1, 2}, {0, 1}), model + "(y ~ 1, prior_scale=3)");
    EXPECT_THAT(priors_of(spec), ElementsAre("(Intercept) ~ Normal(0, 3)", prior));
    EXPECT_TRUE(spec.info.parameters.back().positive);
    EXPECT_EQ(spec.info.observations.discrete, model == "negbin");
  }
}

TEST(Standardising, CentresOnlyWithAnIntercept) {
  const Table table = table_of({1, 2, 4}, {2, 4, 6}).add_numbers("one", {1, 1, 1});
  const RegressionSpec spec = specify(table, "gaussian(y ~ x)");
  EXPECT_THAT(spec.design, near({1, -1, 1, 0, 1, 1}));
  EXPECT_EQ(spec.info.parameters[1].centre, 4);
  EXPECT_EQ(spec.info.parameters[1].scale, 2);
  EXPECT_THAT(specify(table, "gaussian(y ~ 0 + x + one)").design, near({1, 1, 2, 1, 3, 1}));
}

TEST(Standardising, IsAccurateAtAnyMagnitude) {
  for (const std::vector<double>& x :
       {std::vector{1e300, 2e300, 3e300}, std::vector{1e-300, 2e-300, 3e-300},
        std::vector{1e15 + 1, 1e15 + 2, 1e15 + 3}}) {
    EXPECT_THAT(specify(table_of({1, 2, 4}, x), "gaussian(y ~ x)").design,
                near({1, -1, 1, 0, 1, 1}));
  }
  EXPECT_THAT(complaint(table_of({1, 2}, {-1.7e308, 1.7e308}), "gaussian(y ~ x)"),
              HasSubstr("too large"));
}

TEST(Standardising, RefusesAConstantColumnByName) {
  const Table table = table_of({1, 2, 3, 4, 5, 6, 7}, std::vector(7, 0.1));
  EXPECT_THAT(complaint(table, "gaussian(y ~ x)"), HasSubstr("'x' is constant: it is 0.1 in"));
  EXPECT_THAT(complaint(table_of({1, 2}, {0.1 + 0.2, 0.3}), "gaussian(y ~ x)"),
              HasSubstr("constant"));
  EXPECT_EQ(specify(table, "gaussian(y ~ x, standardize=false)").design[1], 0.1);
}

TEST(Standardising, DropsAnEmptyCellWithAWarning) {
  Table table = table_of({1, 2, 4}, {2, 4, 6});
  table.add_text("g", {"a", "b", "a"}).add_text("h", {"u", "u", "v"});
  const RegressionSpec spec = specify(table, "gaussian(y ~ g * h + x:h)");
  EXPECT_THAT(spec.info.warnings, ElementsAre(HasSubstr("dropped 'gb:hv'")));
  EXPECT_EQ(spec.design, specify(table, "gaussian(y ~ g + h + x:h)").design);
  EXPECT_EQ(spec.info.parameters[3].name, "hu:x");
}

TEST(DefaultPriors, FollowTheResponseAndTheColumns) {
  // y has mean 20 and sd 10; x has mean 4, sd 2 and mean square 56 / 3.
  const Table table = table_of({10, 30, 20}, {2, 4, 6});
  const RegressionSpec centred = specify(table, "gaussian(y ~ x)");
  EXPECT_THAT(centred.prior_mean, near({20, 0}));
  EXPECT_THAT(centred.prior_sd, near({25, 25}));
  EXPECT_EQ(centred.info.parameters.back().prior, "HalfNormal(25)");
  EXPECT_THAT(specify(table, "gaussian(y ~ x, standardize=false)").prior_sd,
              near({25 * std::sqrt(5), 12.5}));
  EXPECT_THAT(specify(table, "gaussian(y ~ 0 + x, standardize=false)").prior_sd,
              near({2.5 * std::sqrt(500 * 3 / 56.0)}));
  EXPECT_THAT(specify(table, "gaussian(y ~ 0 + x)").prior_sd,
              near({5 * std::sqrt(500 * 3 / 56.0)}));
  EXPECT_THAT(specify(table, "student(y ~ offset(x))").prior_mean, near({16}));
  EXPECT_THAT(specify(table, "poisson(y ~ offset(log(x)))").prior_mean,
              near({std::log(60.5 / 12)}));
  EXPECT_THAT(specify(table, "gamma(y ~ 1)").prior_mean, near({std::log(20)}));
  EXPECT_THAT(priors_of(specify(table_of({0, 1}, {1, 5}), "logistic(y ~ x)")),
              ElementsAre("(Intercept) ~ Normal(0, 2.5)", "x ~ Normal(0, 2.5)"));
}

TEST(DefaultPriors, StayFiniteOnDegenerateData) {
  EXPECT_THAT(specify(table_of({-8}, {1}), "gaussian(y ~ 1)").prior_sd, near({20}));
  EXPECT_THAT(specify(table_of({0, 0}, {1, 2}), "gaussian(y ~ 1)").prior_sd, near({2.5}));
  EXPECT_THAT(specify(table_of({0, 0}, {900, 900}), "poisson(y ~ offset(x))").prior_mean,
              near({std::log(0.25) - 900}));
  EXPECT_THAT(complaint(table_of({1e308, 1}, {-1e308, 0}), "gaussian(y ~ offset(x))"),
              HasSubstr("to represent"));
}

TEST(Validation, NamesTheRowOutsideTheSupport) {
  const auto second_row = [](double y, double x, const std::string& call) {
    return complaint(table_of({1, y, 0}, {1, x, 3}), call);
  };
  EXPECT_THAT(second_row(2, 2, "logistic(y ~ x)"), HasSubstr("column 'y', row 2: 2 is not"));
  EXPECT_THAT(second_row(1.5, 2, "poisson(y ~ x)"), HasSubstr("row 2: 1.5 is not"));
  EXPECT_THAT(second_row(-1, 2, "negbin(y ~ x)"), HasSubstr("row 2: -1 is not"));
  EXPECT_THAT(second_row(0, 2, "gamma(y ~ x)"), HasSubstr("row 2: 0 is not"));
  EXPECT_THAT(second_row(3, 2, "probit(y ~ 1, trials=x)"), HasSubstr("row 2: 3 successes"));
  EXPECT_THAT(second_row(1, 2.5, "probit(y ~ 1, trials=x)"), HasSubstr("'x', row 2: 2.5 is not"));
  EXPECT_THAT(second_row(1, kInfinity, "gaussian(y ~ x)"), HasSubstr("'x', row 2: inf"));
  EXPECT_THAT(second_row(1, 0, "gaussian(y ~ exp(log(x)))"), HasSubstr("row 2: log(0)"));
  EXPECT_THAT(second_row(1, 0, "gaussian(y ~ I(1/x))"), HasSubstr("row 2: 1 / 0"));
  EXPECT_THAT(second_row(1, 1e200, "gaussian(y ~ x:abs(x))"), HasSubstr("row 2: the product"));
  EXPECT_THAT(complaint(table_of({}, {}), "gaussian(y ~ x)"), HasSubstr("at least one row"));
}

TEST(Validation, TextIsAResponseOnlyWithTwoLevels) {
  Table table;
  table.add_text("two", {"b", "B", "b"})
      .add_text("three", {"a", "b", "c"})
      .add_text("yes", {"yes", "Yes", "yes"})
      .add_text("one", {"a", "a", "a"});
  EXPECT_THAT(specify(table, "logistic(two ~ 1)").response, ElementsAre(1, 0, 1));
  EXPECT_THAT(specify(table, "logistic(yes ~ 1)").response, ElementsAre(1, 1, 1));
  EXPECT_THAT(complaint(table, "logistic(three ~ 1)"), HasSubstr("3 levels"));
  EXPECT_THAT(complaint(table, "logistic(one ~ 1)"), HasSubstr("only level"));
  EXPECT_THAT(complaint(table, "poisson(two ~ 1)"), HasSubstr("numeric response"));
  EXPECT_THAT(complaint(table, "logistic(two ~ one)"), HasSubstr("'one' is constant"));
}

TEST(Validation, DoubtfulColumnsOfAFileMatterOnlyWhenUsed) {
  const test::TempDir dir;
  const Table table = read_table(dir.write("d.csv", "y,x,g\n1,1,aa\n2,oops,aa\n4,3,Aa\n"));
  EXPECT_EQ(specify(table, "gaussian(y ~ . - x - g)").features, 1U);
  EXPECT_THAT(error_from([&] {
                return specify_regressions(table, {"gaussian(y ~ x)"}, {.drop_missing = true});
              }),
              AllOf(HasSubstr("row 2 (line 3"), HasSubstr("'oops'")));
  EXPECT_THAT(complaint(table, "gaussian(y ~ g)"),
              AllOf(HasSubstr("line 4"), HasSubstr("'Aa' is nearly the same as 'aa'")));
  EXPECT_EQ(specify(table, "gaussian(y ~ factor(g))").info.parameters[1].name, "factor(g)aa");
}

TEST(Validation, WarnsOfIdentifiersAndLoneLevels) {
  std::vector<std::string> id;
  std::vector<std::string> size;
  for (int i = 0; i < 30; ++i) {
    id.push_back("id" + std::to_string(i));
    size.emplace_back(i % 2 == 0 ? "small" : "large");
  }
  Table table;
  table.add_numbers("y", std::vector(30, 1.0)).add_text("id", id).add_text("size", size);
  size[4] = "smal";
  table.add_text("slip", size);
  EXPECT_THAT(specify(table, "poisson(y ~ .)").info.warnings,
              ElementsAre(HasSubstr("'id' is text with 30"),
                          AllOf(HasSubstr("'slip', row 5"), HasSubstr("'smal'"))));
}

TEST(TextColumns, KeepAGivenOrderOfLevels) {
  Table table = table_of({1, 2, 4, 3}, {2, 4, 6, 5});
  table.add_text("size", {"small", "large", "medium", "tiny"}, {"small", "absent", "medium"})
      .add_text("state", {"ill", "well", "well", "ill"}, {"well", "ill"})
      .add_text("agreed", {"yes", "no", "no", "yes"}, {"yes", "no"});
  const std::vector<Parameter> found = specify(table, "poisson(y ~ size)").info.parameters;
  EXPECT_EQ(found[1].name + found[2].name + found[3].name, "sizemediumsizelargesizetiny");
  for (const auto& [response, success] : {std::pair{"state"s, "ill"}, {"agreed", "yes"}}) {
    const RegressionSpec spec = specify(table, "logistic(" + response + " ~ x)");
    EXPECT_THAT(spec.response, ElementsAre(1, 0, 0, 1));
    EXPECT_EQ(spec.info.observations.success, success);
  }
}

TEST(TextColumns, AreNotTakenSilentlyForNumbersOrDates) {
  std::vector<std::string> dose(30, "none");
  std::vector<std::string> day(30);
  for (std::size_t i = 0; i < day.size(); ++i) {
    if (i < 12) dose[i] = i < 6 ? "5" : "10";
    day[i] = "2020-01-" + std::to_string(i + 1);
  }
  Table table;
  table.add_numbers("y", std::vector(30, 1.0)).add_fields("dose", dose).add_fields("day", day);
  EXPECT_THAT(specify(table, "poisson(y ~ dose)").info.warnings,
              ElementsAre(HasSubstr("numbers among words such as 'none'")));
  EXPECT_EQ(specify(table, "poisson(y ~ day)").features, 2U);
  EXPECT_THAT(specify(table, "poisson(y ~ factor(dose) + factor(day))").info.warnings,
              ElementsAre());
}

TEST(TextColumns, ThatMayBeNumbersOrLevelsAreRefusedWithBothSpellings) {
  Table table = table_of({1, 2, 4}, {2, 4, 6});
  table.add_fields("dose", {"5 mg", "10 mg", "20 mg"})
      .add_fields("day", {"01/02/2020", "01/03/2020", "01/04/2020"});
  EXPECT_THAT(complaint(table, "poisson(y ~ dose)"),
              AllOf(HasSubstr("I(dose)"), HasSubstr("factor(dose)")));
  EXPECT_THAT(complaint(table, "poisson(y ~ day)"),
              AllOf(HasSubstr("ambiguous"), HasSubstr("factor(day)")));
  EXPECT_THAT(specify(table, "poisson(y ~ 0 + I(dose), standardize=false)").design,
              ElementsAre(5, 10, 20));
  EXPECT_EQ(specify(table, "poisson(y ~ factor(dose) + factor(day))").features, 5U);
}

TEST(Identifiers, KeepTheirSpelling) {
  using Fields = std::vector<std::string>;
  const auto with = [](const Fields& fields) {
    return table_of({1, 2, 4}, {2, 4, 6}).add_fields("g", fields);
  };
  for (const auto& [fields, levels] : std::vector<std::pair<Fields, Fields>>{
           {{"1.10", "2.0", "1.1"}, {"1.1", "1.10", "2.0"}},
           {{"10", "01", "1"}, {"01", "1", "10"}},
           {{"1000", "1E3", "2"}, {"2", "1000", "1E3"}},
           {{"100000", "2.0", "2.0"}, {"2", "100000"}},
           {{"102", "102b", "101"}, {"101", "102", "102b"}},
           {{"1.2.3", "1.2.10", "1.2.3"}, {"1.2.10", "1.2.3"}}}) {
    const RegressionSpec spec = specify(with(fields), "poisson(y ~ 0 + factor(g))");
    Fields names;
    for (const Parameter& own : spec.info.parameters) names.push_back(own.name.substr(9));
    EXPECT_EQ(names, levels);
  }
  EXPECT_THAT(complaint(with({"1", "1.0", "2"}), "poisson(y ~ factor(g))"),
              HasSubstr("'1.0' and '1' are the same number"));
  EXPECT_THAT(complaint(with({"1", "?", "2"}), "poisson(y ~ factor(g))"), HasSubstr("row 2"));
  EXPECT_EQ(specify(with({"1.10", "2", "1.1"}), "poisson(y ~ g)").features, 2U);
}

TEST(MissingValues, AreRefusedOrDroppedForEveryModel) {
  Table table = table_of({1, 2, 3, 4, 5}, {kNaN, 1, 2, 3, 5});
  table.add_text("g", {"a", "b", "", "c", "b"}).add_numbers("empty", std::vector(5, kNaN));
  EXPECT_THAT(complaint(table, "gaussian(y ~ g)"),
              AllOf(HasSubstr("column 'g', row 3"), HasSubstr("--drop-missing")));

  const auto drop = [&](const std::vector<std::string>& calls) {
    return specify_regressions(table, calls, {.drop_missing = true});
  };
  const auto specs = drop({"gaussian(y ~ x)", "gaussian(y ~ g)"});
  for (const RegressionSpec& spec : specs) {
    EXPECT_THAT(spec.response, ElementsAre(2, 4, 5));
    EXPECT_EQ(spec.info.observations.dropped_rows, 2U);
  }
  EXPECT_EQ(specs[0].info.observations.fingerprint, specs[1].info.observations.fingerprint);
  EXPECT_NE(
      specs[0].info.observations.fingerprint,
      specify(table_of({2, 4, 5}, {1, 3, 5}), "gaussian(y ~ x)").info.observations.fingerprint);
  EXPECT_EQ(specs[1].info.parameters[1].name, "gc");
  EXPECT_THAT(error_from([&] { return drop({"logistic(y ~ x)"}); }), HasSubstr("row 2: 2 is not"));
  EXPECT_THAT(error_from([&] { return drop({"gaussian(y ~ .)"}); }), HasSubstr("no rows are left"));
}

TEST(Arrays, AgreeWithATableOfTheSameValues) {
  const std::vector<double> y = {-0.0, 1, 2.5};
  const std::vector<double> x = {1, 9, 2, 7, 4, 8};
  const RegressionSpec arrays = specify_regression({.predictors = x, .response = y});
  Table table;
  table.add_numbers("y", {0, 1, 2.5}).add_numbers("x1", {1, 2, 4}).add_numbers("x2", {9, 7, 8});
  const RegressionSpec formula = specify(table, arrays.info.call);
  EXPECT_EQ(arrays.info.call, "gaussian(y ~ x1 + x2)");
  EXPECT_EQ(arrays.design, formula.design);
  EXPECT_EQ(priors_of(arrays), priors_of(formula));
  // FNV-1a of Python's struct.pack("<Qd", row, value) for each row. Saved fits depend on it.
  EXPECT_EQ(arrays.info.observations.fingerprint, 0x61C90E45B17658DFU);
  EXPECT_EQ(formula.info.observations.fingerprint, arrays.info.observations.fingerprint);
}

TEST(Arrays, AbbreviateALongCall) {
  const std::vector<double> y = {1};
  const std::vector<double> x(9, 1.0);
  EXPECT_EQ(
      specify_regression(
          {.likelihood = Likelihood::logistic, .predictors = x, .response = y, .intercept = false})
          .info.call,
      "logistic(y ~ 0 + x1 + x2 + ... + x9)");
}

TEST(Arrays, AreChecked) {
  const std::vector<double> two = {1, 2};
  const std::vector<double> three = {1, 2, 3};
  const std::vector<double> gap = {1, 2, kNaN, 4};
  const auto refusal = [](const RegressionArrays& arrays) {
    return error_from([&] { return specify_regression(arrays); });
  };
  EXPECT_THAT(refusal({}), HasSubstr("at least one row"));
  EXPECT_THAT(refusal({.predictors = three, .response = two}), HasSubstr("not a multiple"));
  EXPECT_THAT(refusal({.response = two, .offset = three}), HasSubstr("offset has 3 values"));
  EXPECT_THAT(refusal({.response = two, .trials = two}), HasSubstr("only logistic and probit"));
  EXPECT_THAT(refusal({.predictors = two, .response = two, .names = {"a", "b"}}),
              HasSubstr("2 names for 1"));
  EXPECT_THAT(refusal({.predictors = gap, .response = two, .names = {"a", "a"}}),
              HasSubstr("of its own"));
  EXPECT_THAT(refusal({.predictors = gap, .response = two}), HasSubstr("'x1', row 2: nan"));
  EXPECT_THAT(refusal({.response = gap}), HasSubstr("'y', row 3: nan"));
  EXPECT_THAT(refusal({.response = two, .intercept = false}),
              HasSubstr("at least one coefficient"));
  EXPECT_THAT(refusal({.response = two, .prior_scale = kNaN}), HasSubstr("above 0"));
  EXPECT_THAT(refusal({.likelihood = Likelihood::logistic, .response = two}),
              HasSubstr("row 2: 2 is not"));
}

}  // namespace
}  // namespace cuelbo::detail
