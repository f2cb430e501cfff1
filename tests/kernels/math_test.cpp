// The packed special functions against libm and Boost, with unlike values in neighbouring lanes.
#include <gtest/gtest.h>

#include <boost/math/distributions/normal.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <random>

#include "math/moments.hpp"
#include "math/random_bits.hpp"
#include "math/special.hpp"
#include "reference/plain.hpp"

namespace cuelbo::kernels {
namespace {

template <class V>
class PackedMath : public testing::Test {
 protected:
  using Real = ScalarOf<V>;
  static constexpr double kEpsilon = std::numeric_limits<Real>::epsilon();
  static constexpr double kLargestExponent = kIsSingle<V> ? 87 : 707;

  /// The worst relative error in units of epsilon, at random inputs `shape(u)` for u in [0, 1).
  static double worst_error(double (*shape)(double), V (*ours)(V),
                            long double (*truth)(long double)) {
    std::mt19937_64 engine(7);
    std::uniform_real_distribution<double> uniform;
    long double worst = 0;
    for (int trial = 0; trial < 20000; ++trial) {
      V x{};
      for (int lane = 0; lane < kLanes<V>; ++lane)
        x[lane] = static_cast<Real>(shape(uniform(engine)));
      const V y = ours(x);
      for (int lane = 0; lane < kLanes<V>; ++lane) {
        const long double error = std::abs(y[lane] / truth(x[lane]) - 1);
        if (!(error <= worst)) worst = error;
        if (std::isnan(worst)) return kInfinity;
      }
    }
    return static_cast<double>(worst) / kEpsilon;
  }

  /// Spread over every order of magnitude, on both sides of 0.
  static double any_exponent(double u) { return std::pow(2 * u - 1, 7) * kLargestExponent; }
};

using Packs = testing::Types<Pack<float, 4>, Pack<double, 2>>;
TYPED_TEST_SUITE(PackedMath, Packs);

TYPED_TEST(PackedMath, Exponentials) {
  using V = TypeParam;
  EXPECT_LT(this->worst_error(this->any_exponent, [](V x) { return exp(x); }, expl), 2);
  EXPECT_LT(this->worst_error(
                this->any_exponent, [](V x) { return exponential(x).minus_one; }, expm1l),
            4);
  EXPECT_LT(this->worst_error([](double u) { return 2 * u; }, [](V x) { return decay(x); },
                              [](long double x) { return expl(-x); }),
            4);
  EXPECT_EQ(exp(splat<V>(-1e4))[0], 0);
  EXPECT_EQ(decay(splat<V>(kInfinity))[0], 0);
  EXPECT_EQ(exp(splat<V>(1e4))[0], kInfinity);
  EXPECT_TRUE(std::isnan(exp(splat<V>(NAN))[0]));
}

TYPED_TEST(PackedMath, Logarithms) {
  using V = TypeParam;
  const auto positive = [](double u) {
    return std::exp(TestFixture::any_exponent(u)) + 1e-3 * (u > 0.4 && u < 0.6);
  };
  const auto above_minus_one = [](double u) {
    return std::max(std::expm1(TestFixture::any_exponent(u)), -0.999);
  };
  EXPECT_LT(this->worst_error(positive, [](V x) { return log(x); }, logl), 3);
  EXPECT_LT(this->worst_error(above_minus_one, [](V x) { return log1p(x); }, log1pl), 3);
  EXPECT_EQ(log(V{})[0], -kInfinity);
  EXPECT_EQ(log(splat<V>(kInfinity))[0], kInfinity);
  EXPECT_TRUE(std::isnan(log(splat<V>(NAN))[0]));
}

TYPED_TEST(PackedMath, NormalTail) {
  using V = TypeParam;
  const auto truth = [](long double x) { return erfcl(x / sqrtl(2)) / 2 * expl(x * x / 2); };
  EXPECT_LT(this->worst_error([](double u) { return 40 * u * u; },
                              [](V x) { return normal_tail_factor(x); }, truth),
            4);
}

TYPED_TEST(PackedMath, NormalQuantileIsAccurateAndOddToItsEnds) {
  using V = TypeParam;
  using U = Like<std::uint32_t, V>;
  std::mt19937 engine(3);
  for (int trial = 0; trial < 20000; ++trial) {
    U bits{};  // lane 0 stays at the far end on the first trial
    for (int lane = trial == 0 ? 1 : 0; lane < kLanes<V>; ++lane)
      bits[lane] = engine() >> (engine() % 32);
    const V z = normal_from_bits<V>(bits);
    for (int lane = 0; lane < kLanes<V>; ++lane) {
      const double truth = quantile(boost::math::normal(), (bits[lane] + 0.5) / 0x1p32);
      ASSERT_NEAR(z[lane] / truth, 1, 6 * this->kEpsilon) << bits[lane];
      ASSERT_EQ(normal_from_bits<V>(~bits)[lane], -z[lane]);
    }
  }
}

TEST(StirlingRemainder, GivesLogGammaAndDigamma) {
  for (int step = -200; step < 120; ++step) {
    const double x = std::exp(step / 10.0);
    const auto r = stirling_remainder(Pack<double, 2>{x, 10 / x});
    const double log_gamma = (x - 0.5) * std::log(x) - x + kHalfLogTwoPi + r.value[0];
    EXPECT_NEAR(log_gamma, std::lgamma(x), 2e-14 * (1 + std::abs(log_gamma))) << x;
    const double digamma = std::log(x) + (r.slope[0] - 0.5) / x;
    EXPECT_NEAR(digamma, boost::math::digamma(x), 2e-14 * (1 + std::abs(digamma))) << x;
  }
}

TEST(Philox, GivesRandom123sKnownAnswer) {
  const std::array<std::uint32_t, 4> counter{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344};
  const std::array<std::uint32_t, 4> answer{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1};
  constexpr std::uint64_t kKey = 0x299f31d0a4093822;
  EXPECT_EQ(test::plain_philox(counter, kKey), answer);
  using U = Pack<std::uint32_t, 4>;
  Words<U> words{};
  for (int i = 0; i < 4; ++i) words.word[i] = splat<U>(counter[i]);
  words = philox(words, kKey);
  for (int i = 0; i < 16; ++i) EXPECT_EQ(words.word[i / 4][i % 4], answer[i / 4]);
}

TEST(Moments, MergeInAnyOrderGivesTheWholeSamples) {
  std::mt19937_64 engine(5);
  std::vector<Moments> parts;
  double mean = 0;
  for (int i = 0; i < 200; ++i) {
    parts.push_back({1, 1000 + std::exponential_distribution()(engine)});
    mean += parts.back().mean / 200;
  }
  std::array<double, 5> sums{};
  for (const Moments& part : parts) {
    for (int power = 2; power <= 4; ++power) sums[power] += std::pow(part.mean - mean, power);
  }
  while (parts.size() > 1) {
    Moments& other = parts[engine() % (parts.size() - 1)];
    other = merge(other, parts.back());
    parts.pop_back();
  }
  EXPECT_NEAR(parts[0].mean, mean, 1e-11);
  EXPECT_NEAR(parts[0].squares / sums[2], 1, 1e-10);
  EXPECT_NEAR(parts[0].cubes / sums[3], 1, 1e-10);
  EXPECT_NEAR(parts[0].fourths / sums[4], 1, 1e-10);
}

}  // namespace
}  // namespace cuelbo::kernels
