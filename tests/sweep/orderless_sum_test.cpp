#include "parallel/orderless_sum.hpp"

#include <gtest/gtest.h>

#include <limits>
#include <random>

namespace cuelbo::test {
namespace {

using detail::OrderlessSum;

double orderless_sum(const std::vector<double>& terms, std::size_t groups = 1) {
  std::vector<OrderlessSum> sums(groups);
  for (std::size_t i = 0; i < terms.size(); ++i) sums[i % groups] += terms[i];
  OrderlessSum all;
  for (const OrderlessSum& sum : sums) all += sum;
  return all.value();
}

TEST(OrderlessSum, HasTheSameBitsInAnyOrderAndGrouping) {
  std::mt19937_64 random(1);
  std::vector<double> terms(2000);
  long double truth = 0;
  for (double& term : terms) {
    const double digits = static_cast<double>(random() >> 11) - 0x1p51;
    truth += term = std::ldexp(digits, static_cast<int>(random() % 400) - 300);
  }
  const double sum = orderless_sum(terms);
  EXPECT_DOUBLE_EQ(sum, static_cast<double>(truth));
  for (std::size_t groups = 1; groups < 20; ++groups) {
    std::ranges::shuffle(terms, random);
    EXPECT_EQ(orderless_sum(terms, groups), sum);
  }
}

TEST(OrderlessSum, TakesEveryKindOfNumber) {
  using Limits = std::numeric_limits<double>;
  for (const double x : {0.0, Limits::denorm_min(), Limits::min(), -0.1, Limits::max()})
    EXPECT_EQ(orderless_sum({x}), x);
  EXPECT_EQ(orderless_sum({1e20, 1, -1e20}), 1);
  EXPECT_EQ(orderless_sum({1, Limits::infinity()}, 2), Limits::infinity());
  EXPECT_TRUE(std::isnan(orderless_sum({1, Limits::quiet_NaN()}, 2)));
}

}  // namespace
}  // namespace cuelbo::test
