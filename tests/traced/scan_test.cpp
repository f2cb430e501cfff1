#include <gmock/gmock.h>

#include "estimate/points.hpp"
#include "models/traced/compile.hpp"
#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

using namespace traced;
using testing::HasSubstr;

Values wave(std::size_t count) {
  Values all(count);
  for (double i = 0; double& x : all) x = std::sin(1.7 * ++i);
  return all;
}

/// Its states have an unknown start, a copy, a twin, and one that ignores the past.
template <class T>
std::vector<T> advance(const std::vector<T>& s, const T& a, const T& b, const T& y) {
  using std::exp;
  using std::tanh;
  const T next = tanh(a * s[0] + y * b) - 0.3 * s[1] + 0.1 * s[2] * s[3];
  return {next, s[0], next, exp(a * b)};
}

Value energy(const Value& z, const Value& y) {
  const std::vector<Value> all =
      scan({z[2] * z[0], 0.5, z[2], 1}, y.size(),
           [&](const std::vector<Value>& s) { return advance(s, z[0], z[1], y); });
  return -square(all[0] - y) + all[1] * all[3];
}

double plain_energy(const Values& z, const Values& ys) {
  Values s{z[2] * z[0], 0.5, z[2], 1};
  double total = 0;
  for (const double y : ys) {
    total += -(s[0] - y) * (s[0] - y) + s[1] * s[3];
    s = advance(s, z[0], z[1], y);
  }
  return total;
}

class ScansOn : public OnPlatform {};

TEST_P(ScansOn, MatchAPlainLoopWithTheirGradients) {
  const Values z{0.6, -0.4, 0.8};
  for (const std::size_t steps : {std::size_t{1}, std::size_t{300}}) {
    const Values y = wave(steps);
    Builder b;
    b.observe(data("y", y), energy(b.real("z", 3), data("y", y)));
    const detail::PointValues ours =
        evaluate_points(context().session(), b.build(), z, Values(3), true);
    EXPECT_NEAR(ours.log_densities[0], plain_energy(z, y), single() ? 2e-4 : 1e-11);
    for (std::size_t i = 0; i < 3; ++i) {
      Values up = z;
      Values down = z;
      up[i] += 1e-5;
      down[i] -= 1e-5;
      EXPECT_NEAR(ours.gradients[i], (plain_energy(up, y) - plain_energy(down, y)) / 2e-5,
                  single() ? 1e-3 : 1e-6);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, ScansOn, testing::ValuesIn(platforms()), platform_name);

TEST(Scans, HaveAsManyInstructionsAtAnyLength) {
  const auto instructions = [](std::size_t steps) {
    detail::JointTerms terms;
    terms.likelihoods.push_back(energy(terms.add_unknowns("z", 3), data("y", wave(steps))));
    std::size_t count = 0;
    for (const kernels::Loop& loop : compile_density(terms).gradient.loops)
      count += loop.body.size();
    return count;
  };
  EXPECT_EQ(instructions(1000), instructions(100'000));
}

// A random walk from Normal(0, 4), seen with noise.
TEST(Scans, AKalmanFilterHasTheEvidenceOfItsJointNormal) {
  constexpr std::size_t kRows = 7;
  const Value y = data("y", wave(kRows));
  Context context({Device::cpu});
  std::vector<Fit> fits;
  for (const bool filters : {true, false}) {
    Builder b(filters ? "filter" : "joint");
    const Value drift = b.positive("drift");
    const Value noise = b.positive("noise");
    b.prior(drift, log_normal(-1, 0.5));
    b.prior(noise, log_normal(-1, 0.5));
    if (filters) {
      const std::vector<Value> level = scan({0, 4}, kRows, [&](const std::vector<Value>& s) {
        const Value gain = s[1] / (s[1] + noise);
        return std::vector{s[0] + gain * (y - s[0]), (1 - gain) * s[1] + drift};
      });
      b.observe(y, normal(level[0], sqrt(level[1] + noise)));
    } else {
      std::vector<Value> cells;
      for (std::size_t i = 0; i < kRows; ++i) {
        for (std::size_t j = 0; j < kRows; ++j)
          cells.push_back(4 + static_cast<double>(std::min(i, j)) * drift + (i == j ? noise : 0));
      }
      b.observe(y, multivariate_normal(std::vector<Value>(kRows, 0), cholesky(join(cells))));
    }
    fits.push_back(fit(context, b.build()));
    EXPECT_TRUE(fits.back().log_evidence.reliable);
    EXPECT_THAT(error_from([&] { fit(context, b.build(), {.batch_rows = 2}); }),
                HasSubstr("batch"));
  }
  EXPECT_NEAR(
      fits[0].log_evidence.value, fits[1].log_evidence.value,
      4 * std::hypot(fits[0].log_evidence.standard_error, fits[1].log_evidence.standard_error));
}

TEST(Scans, MistakesAreNamed) {
  using State = const std::vector<Value>&;
  Builder b;
  const Value y = data("y", wave(4));
  const auto refusal = [](const Value& start, const Step& step) {
    return error_from([&] { scan({start}, 4, step); });
  };
  EXPECT_THAT(refusal(y, [](State s) { return s; }), HasSubstr("single numbers"));
  EXPECT_THAT(refusal(0, [](State s) { return std::vector{s[0], s[0]}; }),
              HasSubstr("but gives 2"));
  EXPECT_THAT(refusal(0, [](State s) { return std::vector{sum(s[0])}; }),
              HasSubstr("element by element"));
  EXPECT_THAT(refusal(0, [&](State) { return std::vector{join({y, y})}; }),
              HasSubstr("has 4 steps"));
  EXPECT_THAT(refusal(0, [](State s) { return scan({0}, 4, [&](State) { return s; }); }),
              HasSubstr("another scan"));
  Value leaked = 0;
  scan({0}, 4, [&](State s) { return std::vector{leaked = s[0] + y}; });
  EXPECT_THAT(error_from([&] { b.observe(y, normal(leaked, 1)); }),
              HasSubstr("inside a scan's step"));
  EXPECT_THAT(error_from([] { scan({0}, 1 << 23, [](State s) { return s; }); }),
              HasSubstr("steps of a scan"));
}

}  // namespace
}  // namespace cuelbo::test
