#include <gmock/gmock.h>

#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

using namespace traced;
using testing::HasSubstr;

class BadTrace : public testing::Test {
 protected:
  static void expect(const std::function<void()>& mistake, const std::string& message) {
    EXPECT_THAT(error_from(mistake), HasSubstr(message));
  }

  Builder b_{"m"};
  Value theta_ = b_.real("theta", 3);
  Value y_ = data("y", Values{0, 2, -1, 0.5});
};

TEST_F(BadTrace, ShapesThatDoNotMatch) {
  expect([&] { theta_ + y_; }, "'y' has 4 elements, but 'theta' has 3");
  expect([&] { b_.observe(y_, normal(theta_, 1)); }, "Normal(theta, 1) for 'y'");
  expect([&] { b_.observe(y_[0], normal(theta_, 1)); }, "the distribution has 3 elements");
  expect([&] { b_.observe(y_, theta_); }, "its log density has 3");
  expect([&] { dot(theta_, 1); }, "dot product");
  expect([&] { product({y_, 1}, theta_); }, "2 columns, but 'theta' has 3");
  expect([&] { product({theta_}, 1); }, "must be data");
}

TEST_F(BadTrace, IndicesOutOfRange) {
  expect([&] { return theta_[3]; }, "index 3 is out of range for 'theta'");
  expect([&] { return theta_[y_]; }, "'y', row 3, is -1, which is out of range for 'theta'");
  expect([&] { return theta_[abs(y_)]; }, "row 4, is 0.5");
  expect([&] { return y_[theta_]; }, "must be data");
}

TEST_F(BadTrace, DataOutsideASupport) {
  const Value rate = exp(theta_[0]);
  expect([&] { b_.observe(y_, poisson(rate)); },
         "'y', row 3, is -1, outside the support of Poisson(f(theta))");
  expect([&] { b_.observe(y_, gamma(2, rate)); }, "'y', row 1, is 0");
  expect([&] { b_.observe(y_, bernoulli_logit(rate)); }, "'y', row 2, is 2");
  expect([&] { b_.observe(y_, normal(rate, y_)); },
         "the scale of Normal(f(theta), y) must be positive and finite, but is 0 in row 1");
  expect([&] { b_.observe(y_, normal(rate * log(y_), 1)); },
         "in the likelihood of 'y', an expression in 'y', row 3, is NaN");
  expect([&] { b_.observe(theta_, normal(0, 1)); }, "only data can be observed");
  expect([&] { b_.prior(theta_, poisson(1)); }, "is discrete");
  expect([&] { return dirichlet(2).log_density(data("x", Values{0.5, 0.6})); }, "'x' sums to 1.1");
  expect([&] { uniform(1, 1); }, "below the upper");
  expect([&] { data("x", Values{1, NAN}); }, "'x', row 2");
  expect([&] { column(Table().add_numbers("x", {1, NAN}), "x"); },
         "column 'x', row 2: the value is missing");

  // None of that has harmed the model.
  b_.prior(theta_, normal(0, 1));
  Context context({Device::cpu});
  EXPECT_NEAR(estimate(context, b_.build(), Approximation::mean_field(3)).value, 0, 1e-12);
}

TEST_F(BadTrace, PriorsThatWouldNotIntegrateToOne) {
  expect([&] { b_.prior(b_.positive("s"), normal(0, 1)); },
         "'s' ranges from 0 to inf, which is not the support of its prior Normal(0, 1)");
  expect([&] { b_.prior(theta_[1], gamma(1, 1)); }, "'theta' ranges from -inf");
  expect([&] { b_.prior(b_.simplex("w", 2), beta(1, 1)); }, "'w' is a simplex");
  expect([&] { return b_.build(); }, "'theta' is in no prior or likelihood");
  expect([&] { b_.prior(log(b_.positive("t")), normal(0, 1)); },
         "needs an unknown or its elements");
  expect([&] { b_.prior(b_.interval("u", 0, 1), uniform(0, exp(theta_[0]))); },
         "'u' ranges from 0 to 1");
  b_.prior(theta_[0], normal(0, 1));
  expect([&] { b_.prior(theta_, normal(0, 1)); }, "'theta[1]' already has a prior");
  Builder other;
  other.observe(y_, normal(other.real("mu"), 1));
  EXPECT_THAT(other.build().info().warnings, testing::ElementsAre(HasSubstr("'mu' has no prior")));
  Context context({Device::cpu});
  EXPECT_FALSE(compare(context, {other.build()}).reliable);
  expect([&] { other.prior(theta_, normal(0, 1)); }, "belongs to another Builder");
}

TEST_F(BadTrace, AProbabilityAboveOneIsNan) {
  b_.prior(theta_, normal(0, 1));
  b_.observe(data("y", Values{1, 1, 1}), bernoulli(exp(theta_)));
  Context context({Device::cpu});
  EXPECT_THAT(error_from<Error>(
                  [&] { return estimate(context, b_.build(), Approximation::mean_field(3)); }),
              HasSubstr("NaN at draw"));
}

TEST_F(BadTrace, DataTooFineForF32) {
  b_.prior(theta_, normal(0, 1));
  b_.observe(data("time", Values{1.7e9, 1.7e9 + 5, 1.7e9 + 2}), normal(theta_ + 1.7e9, 5));
  Context context({Device::cpu, Precision::f32});
  expect([&] { estimate(context, b_.build(), Approximation::mean_field(3)); },
         "'time' varies only in digits");
}

TEST_F(BadTrace, NamesAndLimits) {
  expect([&] { b_.positive("theta"); }, "already has a value called 'theta'");
  expect([&] { b_.real("big", std::size_t{1} << 40); }, "the size of 'big'");
  expect([&] { b_.interval("p", 1, 0); }, "the lower first");
  expect([&] { b_.tuned_positive("t", {0}); }, "cannot start at 0");
  expect([] { return Builder().build(); }, "no unknowns");
  expect(
      [&] {
        for (Value total = theta_;;) total = total + 1;
      },
      "operations deep");
  expect(
      [&] {
        for (;;) b_.prior(normal(1, 2).log_density(theta_[0]));
      },
      "more than 100000 operations");
}

TEST_F(BadTrace, ANanIsReportedWithItsDraw) {
  b_.prior(theta_, normal(0, 1));
  b_.prior(sqrt(theta_[1] + 2));
  const Approximation q = Approximation::mean_field(3);
  const Values draws = q.draw(1000);
  std::size_t first = 0;
  while (draws.at(3 * first + 1) >= -2) ++first;
  Context context({Device::cpu});
  EXPECT_THAT(
      error_from<Error>([&] { return estimate(context, b_.build(), q); }),
      testing::ContainsRegex("log density of m is NaN at draw " + std::to_string(first + 1) +
                             ", where theta.1. = .*, theta.2. = -[23]"));
}

}  // namespace
}  // namespace cuelbo::test
