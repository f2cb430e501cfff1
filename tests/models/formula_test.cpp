#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "models/regression/spec.hpp"
#include "support/errors.hpp"
#include "support/specs.hpp"

namespace cuelbo::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Table example() {
  Table table;
  table.add_numbers("y", {1, 2, 3, 4, 5, 7})
      .add_numbers("a", {1, 2, 4, 8, 16, 32})
      .add_numbers("b", {10, 2, 10, 2, 0.5, 2})
      .add_text("g", {"p", "q", "r", "p", "q", "r"})
      .add_text("h", {"u", "u", "u", "v", "v", "v"})
      .add_numbers("odd name", {3, 1, 4, 1, 5, 9});
  return table;
}

RegressionSpec raw(const std::string& formula, const Table& table = example()) {
  return specify_regressions(table, {"gaussian(" + formula + ", standardize=FALSE)"}, {})[0];
}

std::string coefficients(const std::string& formula) {
  const RegressionSpec spec = raw(formula);
  std::string names;
  for (std::size_t j = 0; j < spec.features; ++j)
    names += (j > 0 ? " " : "") + spec.info.parameters[j].name;
  return names;
}

std::string complaint(const std::string& call, const Table& table = example()) {
  return test::error_from([&] { return specify_regressions(table, {call}, {}); });
}

std::string repeated(const std::string& piece, int times) {
  std::string text;
  for (int i = 0; i < times; ++i) text += piece;
  return text;
}

// The expected names are those of model.matrix in R.
TEST(Formula, NamesAndOrdersCoefficientsAsRDoes) {
  for (const auto& [formula, names] : std::vector<std::pair<std::string, std::string>>{
           {"y ~ 1", "(Intercept)"},
           {"y ~ .", "(Intercept) a b gq gr hv `odd name`"},
           {"y ~ . - g - `odd name`", "(Intercept) a b hv"},
           {"y ~ b:a + a + b + a", "(Intercept) a b b:a"},
           {"y ~ a * g", "(Intercept) a gq gr a:gq a:gr"},
           {"y ~ g * h", "(Intercept) gq gr hv gq:hv gr:hv"},
           {"y ~ a:g", "(Intercept) a:gp a:gq a:gr"},
           {"y ~ g:h", "(Intercept) gp:hu gq:hu gr:hu gp:hv gq:hv gr:hv"},
           {"y ~ h/g", "(Intercept) hv hu:gq hv:gq hu:gr hv:gr"},
           {"y ~ (a + b)/h", "(Intercept) a b a:b:hu a:b:hv"},
           {"y ~ a:b + a:h", "(Intercept) a:b a:hv"},
           {"y ~ (a + b + h)^2", "(Intercept) a b hv a:b a:hv b:hv"},
           {"y ~ a * b - a:b", "(Intercept) a b"},
           {"Y ~ A + a:G + . - B", "(Intercept) A Gq Gr hv `odd name` A:Gq A:Gr"},
           {"y ~ 0 + g + h", "gp gq gr hv"},
           {"y ~ a * h - 1", "a hu hv a:hv"},
           {"y ~ -1 + a + 1", "(Intercept) a"},
           {"y ~ factor(b)", "(Intercept) factor(b)2 factor(b)10"},
           {"y ~ log( a+1 ) + I(a**2)", "(Intercept) log(a + 1) I(a^2)"},
           {"y ~ I(-a*1e3 / (b-.0001))", "(Intercept) I(-a * 1000/(b - 1e-04))"},
       }) {
    EXPECT_EQ(coefficients(formula), names) << formula;
  }
}

TEST(Formula, InteractionsAreProducts) {
  EXPECT_THAT(raw("y ~ 0 + h + a:h").design, ElementsAre(1, 0, 1, 0, 1, 0, 2, 0, 1, 0, 4, 0, 0, 1,
                                                         0, 8, 0, 1, 0, 16, 0, 1, 0, 32));
}

TEST(Formula, BooleansAreZeroAndOneInEveryPlace) {
  Table words = example();
  Table numbers = example();
  words.add_fields("t", {"True", "False", "False", "true", "True", "False"});
  numbers.add_numbers("t", {1, 0, 0, 1, 1, 0});
  for (const char* formula : {"t ~ a", "y ~ a * t", "y ~ a:t", "y ~ 0 + t + h", "y ~ I(a * t)"}) {
    EXPECT_EQ(raw(formula, words).design, raw(formula, numbers).design) << formula;
    EXPECT_EQ(raw(formula, words).response, raw(formula, numbers).response) << formula;
  }
  EXPECT_EQ(raw("y ~ 0 + factor(t)", words).features, 2U);
}

TEST(Formula, ArithmeticFollowsTheUsualPrecedence) {
  // In the third row a is 4 and b is 10.
  for (const auto& [term, value] :
       std::vector<std::pair<std::string, double>>{{"I(-a^2)", -16},
                                                   {"I(a^-1)", 0.25},
                                                   {"I(a^3^0)", 4},
                                                   {"I(b - a - 1)", 5},
                                                   {"I(b / a * 2)", 5},
                                                   {"I(1 + a * (b - 8))", 9},
                                                   {"log2(a)", 2},
                                                   {"log10(b)", 1},
                                                   {"sqrt(a)", 2},
                                                   {"abs(a - b)", 6},
                                                   {"exp(log(a))", 4},
                                                   {"log1p(a)", 1.6094379124341003}}) {
    EXPECT_NEAR(raw("y ~ 0 + " + term).design[2], value, 1e-14) << term;
  }
}

TEST(Formula, OffsetsAddUpAndStayOutOfTheDot) {
  const std::string formula = "log2(a) ~ . + offset(b) + offset(2 * y) - g";
  EXPECT_EQ(coefficients(formula), "(Intercept) hv `odd name`");
  EXPECT_THAT(raw(formula).offset, ElementsAre(12, 6, 16, 10, 10.5, 16));
  EXPECT_THAT(raw(formula).response, ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_EQ(raw(formula).info.observations.response, "log2(a)");
}

TEST(Formula, ShowsWhereItIsMalformed) {
  EXPECT_THAT(complaint("gaussian(y ~ é + * b)"),
              testing::AllOf(HasSubstr("position 18"),
                             testing::EndsWith("\n  gaussian(y ~ é + * b)\n                   ^")));
}

TEST(Formula, ExplainsMistakes) {
  for (const auto& [call, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "such as gaussian(y ~ a + b)"},
           {"y ~ a", "such as gaussian(y ~ a + b)"},
           {"gausian(y ~ a)", "did you mean 'gaussian'?"},
           {"gaussian(y ~ aa)", "did you mean 'a'?"},
           {"gaussian(y ~ Y)", "cannot also be a predictor"},
           {"gaussian(y ~ a + a^2)", "write I(a^2)"},
           {"gaussian(y ~ log(a)**3)", "write I(log(a)^3)"},
           {"gaussian(y ~ I(a + 1)^2)", "write I((a + 1)^2)"},
           {"gaussian(y ~ a * A)", "write I(a^2)"},
           {"gaussian(y ~ a:b:a)", "write I(a^2)"},
           {"gaussian(y ~ a * (a + b))", "write I(a^2)"},
           {"gaussian(y ~ g:g)", "name it once"},
           {"gaussian(y ~ a - b)", "write I(a - b)"},
           {"gaussian(y ~ -a)", "write I(-a)"},
           {"gaussian(y ~ . - weight)", "no column 'weight'"},
           {"gaussian(y ~ sqr(a))", "did you mean 'sqrt'?"},
           {"gaussian(y ~ a, standardise=true)", "did you mean 'standardize'?"},
           {"gaussian(y ~ a, standardize=2)", "true or false"},
           {"gaussian(y ~ a, prior_scale=0)", "above 0"},
           {"gaussian(y ~ a, prior_scale=-1)", "above 0"},
           {"gaussian(y ~ a, prior_scale=inf)", "finite"},
           {"gaussian(y ~ a, prior_scale=1, prior_scale=2)", "given twice"},
           {"gaussian(y ~ a, trials=b)", "only logistic and probit"},
           {"gaussian(y ~ a, prior=h)", "can only be g"},
           {"poisson(y ~ a, prior=g)", "only gaussian"},
           {"gaussian(y ~ a, prior=g, prior_scale=1)", "takes no prior_scale"},
           {"gaussian(y ~ 0 + a, prior=g)", "needs an intercept"},
           {"gaussian(y ~ a + (0 | g))", "nothing here varies"},
           {"gaussian(y ~ a + 1 | g)", "parentheses of its own"},
           {"gaussian(y ~ a * (1 | g))", "can only be added"},
           {"gaussian(y ~ (. | g))", "name them"},
           {"gaussian(y ~ log(ns(a, 2)))", "cannot be used in arithmetic"},
           {"gaussian(y ~ a:s(a))", "can only be added"},
           {"gaussian(y ~ poly(a, 0.5))", "degree of poly() must be a whole number"},
           {"gaussian(y ~ cbind(a, y))", "can only be the response"},
           {"gaussian(y ~ (1 | g + a))", "columns joined by"},
           {"gaussian(~ a)", "response is missing"},
           {"gaussian(y ~ a", "found the end"},
           {"gaussian(y ~ a) b", "nothing after"},
           {"gaussian(y ~ odd name)", "backticks"},
           {"gaussian(y ~ `a)", "not closed"},
           {"gaussian(y ~ a * 2)", "inside I()"},
           {"gaussian(y ~ a^0.5)", "whole number"},
           {"gaussian(y ~ log(a, 2))", "one argument"},
           {"gaussian(y ~ log(g))", "'p' is text"},
           {"gaussian(y ~ a:offset(b))", "can only be added"},
           {"gaussian(y ~ a - offset(b))", "can only be added"},
           {"gaussian(y ~ a + y)", "cannot also be a predictor"},
           {"gaussian(y ~ 0)", "at least one coefficient"},
       }) {
    EXPECT_THAT(complaint(call), HasSubstr(message)) << call;
  }
}

TEST(Formula, LongChainsDoNotRecurse) {
  EXPECT_EQ(coefficients("y ~ a" + repeated("+a:b", 30'000)), "(Intercept) a a:b");
  EXPECT_EQ(raw("y ~ 0 + I(a" + repeated("+a", 30'000) + ")").design[0], 30'001);
}

TEST(Formula, EnforcesItsLimits) {
  EXPECT_THAT(complaint("gaussian(y ~ a" + repeated("+a", 500'000) + ")"), HasSubstr("bytes long"));
  for (const char* opening : {"(", "-", "a^", "log("}) {
    EXPECT_THAT(complaint("gaussian(y ~ " + repeated(opening, 10'000)), HasSubstr("nesting"));
  }

  Table wide;
  for (int j = 0; j < 60; ++j) wide.add_numbers("x" + std::to_string(j), {1, 2});
  EXPECT_THAT(complaint("gaussian(x0 ~ .^9)", wide), HasSubstr("more than 65536 terms"));

  std::vector<double> index(40'000);
  std::ranges::generate(index, [next = 0.0]() mutable { return next++; });
  Table tall;
  tall.add_numbers("y", index).add_numbers("a", index).add_numbers("b", index);
  EXPECT_THAT(complaint("gaussian(y ~ factor(a):factor(b))", tall), HasSubstr("65536 columns"));
  EXPECT_THAT(complaint("gaussian(y ~ factor(a))", tall), HasSubstr("cells"));
}

TEST(Formula, RandomTextGivesAFiniteDesignOrAnInputError) {
  const std::vector<std::string> operands = {"a",        "b",        "g", "h",     ".",  "0",
                                             "1",        "2",        "y", "log(a", "(b", "I(a",
                                             "factor(b", "offset(a", "`", ""};
  const std::vector<std::string> joints = {"+",  "+",  "-",  ":", "*", "/", "^",
                                           ")+", "):", ")^", "|", ",", "~", "\\"};
  const Table table = example();
  std::mt19937 random(3);
  int accepted = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    std::string formula = "y ~ " + operands[random() % operands.size()];
    for (auto n = random() % 5; n > 0; --n) {
      formula += joints[random() % joints.size()];
      formula += operands[random() % operands.size()];
    }
    try {
      const RegressionSpec spec = raw(formula, table);
      ASSERT_EQ(spec.design.size(), spec.features * table.rows()) << formula;
      ASSERT_TRUE(std::ranges::all_of(spec.design, [](double x) { return std::isfinite(x); }))
          << formula;
      ++accepted;
    } catch (const InputError& error) {
      ASSERT_STRNE(error.what(), "") << formula;
    }
  }
  EXPECT_GT(accepted, 200);
}

}  // namespace
}  // namespace cuelbo::detail
