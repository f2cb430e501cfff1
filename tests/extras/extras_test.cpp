// The kernels take any number of extras, and refuse a likelihood that leaves something out.
#include <gtest/gtest.h>

#include <array>
#include <numbers>
#include <vector>

#include "cpu/regression.hpp"
#include "cpu/stages.hpp"
#include "likelihoods/gamma.hpp"
#include "likelihoods/gaussian.hpp"
#include "sweep/sampled_model.hpp"
#include "traced/operations.hpp"

namespace cuelbo::kernels {
namespace {

struct WithoutMean : Gaussian {
  static double mean(double, const double*) = delete;
};
struct WithoutNormaliser : Gamma {
  static void normaliser() = delete;
};
struct WithoutSlope : Gaussian {
  template <class V>
  static Term<V> term(V, Row<V>, const V*);
};
struct WithoutInverse : Gaussian {
  static Transformed transform(double);
};
static_assert(kMostExtras == 2 && !CompleteLikelihood<WithoutMean> &&
              !CompleteLikelihood<WithoutNormaliser> && !CompleteLikelihood<WithoutSlope> &&
              !CompleteLikelihood<WithoutInverse>);

/// A location, log sigma and log nu.
using Point = std::array<double, 3>;

constexpr std::array kResponse{0.3, -1.2, 0.8, 4.1, 0.1, -0.4, 1.5, -2.6, 0.6, -0.1, 0.9, -0.7};
constexpr Index kRows = kResponse.size();
constexpr Point kPoint{0.25, -0.3, 1.1};

double plain_term(double y, const Point& z) {
  const double nu = std::exp(z[2]);
  return std::lgamma((nu + 1) / 2) - std::lgamma(nu / 2) - 0.5 * std::log(nu * std::numbers::pi) -
         z[1] - (nu + 1) / 2 * std::log1p(std::pow((y - z[0]) / std::exp(z[1]), 2) / nu);
}

/// With standard normal priors on the extras' logs.
double plain_density(const Point& z) {
  double total = -0.5 * (z[1] * z[1] + z[2] * z[2]) - 2 * kHalfLogTwoPi;
  for (const double y : kResponse) total += plain_term(y, z);
  return total;
}

template <class F>
double difference(const F& f, std::size_t j) {
  Point up = kPoint;
  Point down = kPoint;
  up[j] += 1e-6;
  down[j] -= 1e-6;
  return (f(up) - f(down)) / 2e-6;
}

TEST(TwoExtras, TheFusedKernelHasTheirValueAndSlopes) {
  std::vector<double> ones(2 * kRows, 1);
  std::vector<double> centred(kRows);
  for (std::size_t i = 0; i < centred.size(); ++i) centred[i] = -kResponse[i];
  std::vector<double> deviation(3 * kDrawPadding);
  for (std::size_t j = 0; j < 3; ++j) deviation[j * kDrawPadding] = kPoint[j] - (j == 2 ? 1 : 0);
  std::vector<double> sums(4 * kDrawPadding);
  const RegressionRows rows{.kernel = AnyKernel::of<FreeStudent>(),
                            .draws = 1,
                            .rows = kRows,
                            .features = 1,
                            .design = {ones.data()},
                            .observed = {ones.data()},
                            .centred = {centred.data()},
                            .deviation = {{deviation.data()}, kDrawPadding},
                            .extras = {1, std::numbers::e},
                            .sums = {sums.data(), kDrawPadding, 1, 4}};
  CUELBO_SIMD_NAMESPACE::run<double>(rows, 1);

  std::vector<double> values(kDrawPadding);
  std::vector<double> gradient(3 * kDrawPadding);
  FinishRegression finish;
  finish.draws = finish.rows = 1;
  finish.sums = rows.sums;
  finish.counts.rows = kRows;
  finish.log_extras = {0, 1};
  finish.constant = -kRows * kHalfLogTwoPi;
  finish.deviation = rows.deviation;
  finish.log_weights = values.data();
  finish.gradient = {{gradient.data()}, kDrawPadding};
  CUELBO_SIMD_NAMESPACE::run<double>(finish, 1);
  EXPECT_NEAR(values[0], plain_density(kPoint), 1e-11);
  for (std::size_t j = 0; j < 3; ++j)
    EXPECT_NEAR(gradient[j * kDrawPadding], difference(plain_density, j), 1e-7) << j;
}

TEST(TwoExtras, TheTracedOperationsHaveTheirValueAndSlopes) {
  const auto plain = [](const Point& z) { return plain_term(2, z); };
  const Point x{kPoint[0] - 2, std::exp(kPoint[1]), std::exp(kPoint[2])};
  const auto term = apply_kernel<Op::term, FreeStudent, double>({x[0], x[1], x[2]});
  const auto rest = apply_kernel<Op::normaliser, FreeStudent, double>({kPoint[1], kPoint[2]});
  EXPECT_NEAR(term.value + rest.value - kHalfLogTwoPi, plain(kPoint), 1e-13);
  EXPECT_NEAR(term.slopes[0], difference(plain, 0), 1e-8);
  for (int k = 1; k < 3; ++k)
    EXPECT_NEAR(term.slopes[k] * x[k] + rest.slopes[k - 1], difference(plain, k), 1e-8) << k;
}

struct OneLane {
  template <class T>
  using Of = T;
  template <class V>
  static constexpr Index first() {
    return 0;
  }
  template <class V>
  static constexpr Index step() {
    return 1;
  }
  static double sum(double own) { return own; }
  template <class F>
  static void single(const F& f) {
    f();
  }
};

TEST(TwoExtras, ASweepsEvidenceAndMeansAgreeWithAGrid) {
  // Zeros, then ones, then the shifts, and then ones for the rows that exist.
  std::vector<double> numbers(4 * kWarpLanes);
  for (std::size_t i = 0; i < kResponse.size(); ++i) {
    numbers[kWarpLanes + i] = numbers[3 * kWarpLanes + i] = 1;
    numbers[2 * kWarpLanes + i] = -kResponse[i];
  }
  const SweptDesign design{.kernel = AnyKernel::of<FreeStudent>(),
                           .extras = 2,
                           .has_scale = true,
                           .rows = kRows,
                           .stride = kWarpLanes,
                           .columns = 1,
                           .constant = -kRows * kHalfLogTwoPi,
                           .prior_variance = kWarpLanes,
                           .design = kWarpLanes,
                           .shift = 2 * kWarpLanes,
                           .live = 3 * kWarpLanes};
  const SweptTask task{.columns = 1};
  const std::int32_t column = 0;
  std::array<WeightedSums, 3> moments;
  const SweepBatch batch{.tasks = 1,
                         .task = &task,
                         .columns = &column,
                         .designs = &design,
                         .numbers = numbers.data(),
                         .working = {numbers.data()},
                         .most_columns = 1,
                         .most_stride = kWarpLanes,
                         .least_pairs = 8192,
                         .most_pairs = 8192,
                         .moments = moments.data()};
  std::vector<double> scratch(static_cast<std::size_t>(batch.scratch_doubles()));
  const OneLane lane;
  const SweptResult ours = SampledModel<OneLane>(lane, batch, 0, scratch.data()).solve();
  ASSERT_TRUE(ours.done);

  constexpr double kStep = 0.2;
  double evidence = 0;
  double sigma = 0;
  double nu = 0;
  for (int cell = 0; cell < 30 * 30 * 50; ++cell) {
    const int place[] = {cell % 30 - 15, cell / 30 % 30 - 15, cell / 900 - 20};
    const Point z{kStep * place[0], kStep * place[1], kStep * place[2]};
    const double mass = std::exp(plain_density(z) - 0.5 * z[0] * z[0] - kHalfLogTwoPi);
    evidence += mass;
    sigma += mass * std::exp(z[1]);
    nu += mass * std::exp(z[2]);
  }
  const double error =
      std::sqrt(ours.weight_squares / (ours.weights * ours.weights) - 1 / ours.pairs);
  EXPECT_LT(error, 0.02);
  EXPECT_NEAR(ours.value + std::log(ours.weights / ours.pairs),
              std::log(evidence * kStep * kStep * kStep), 4 * error);
  // The fit's own ELBO, against that of the draws.
  EXPECT_NEAR(ours.logs / ours.pairs, 0, 0.1);
  EXPECT_NEAR(moments[1].centre + moments[1].sum / ours.weights, sigma / evidence, 0.03);
  EXPECT_NEAR(moments[2].centre + moments[2].sum / ours.weights, nu / evidence, 0.2);
}

}  // namespace
}  // namespace cuelbo::kernels
