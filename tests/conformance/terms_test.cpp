// Each likelihood's term and slope, as every instruction set and the GPU compute them, against libm
// in long double from the centre to where the working precision runs out.
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "conformance/conformance.hpp"

namespace cuelbo::test {
namespace {

using Long = long double;

struct Truth {
  Long value;
  Long slope;
};

struct TermCase {
  const char* name;
  kernels::AnyKernel kernel;
  kernels::Row<double> row;
  bool exponential;  ///< Whether an error in d is a relative error in the term.
  Truth (*truth)(Long d);
};

Long softplus(Long x) { return std::max(x, 0.0L) + log1pl(expl(-fabsl(x))); }
Long sigmoid(Long x) { return 1 / (1 + expl(-x)); }

/// Of a successes and b failures, when the log odds move by d from those of p.
Truth tilted(Long a, Long b, Long p, Long d) {
  const Long odds = logl(p / (1 - p));
  return {a * (softplus(-odds) - softplus(-odds - d)) + b * (softplus(odds) - softplus(odds + d)),
          a * sigmoid(-odds - d) - b * sigmoid(odds + d)};
}

Truth probit(Long d) {
  const Long tail = erfcl(fabsl(d) / sqrtl(2)) / 2;
  return {d < 0 ? logl(tail) : log1pl(-tail),
          expl(-d * d / 2) / sqrtl(2 * acosl(-1)) / (d < 0 ? tail : 1 - tail)};
}

std::vector<TermCase> term_cases() {
  using namespace kernels;
  return {{"logistic",
           AnyKernel::of<Logistic>(),
           {1, 0},
           false,
           [](Long d) { return Truth{-softplus(-d), sigmoid(-d)}; }},
          {"binomial",
           AnyKernel::of<Binomial>(),
           {3, 4},
           false,
           [](Long d) { return tilted(3, 4, 3.5L / 8, d); }},
          {"probit", AnyKernel::of<Probit>(), {1, 0}, false, probit},
          {"poisson",
           AnyKernel::of<Poisson>(),
           {3, 0},
           true,
           [](Long d) { return Truth{3 * (d - expm1l(d)), -3 * expm1l(d)}; }},
          {"negbin",
           AnyKernel::of<NegativeBinomial>(),
           {3, 3},
           false,
           [](Long d) { return tilted(3, 1, 0.75L, d); }},
          {"gaussian",
           AnyKernel::of<Gaussian>(),
           {},
           false,
           [](Long d) { return Truth{-d * d / 2, -d}; }},
          {"student",
           AnyKernel::of<Student>(),
           {},
           false,
           [](Long d) { return Truth{-2.5L * log1pl(d * d / 4), -5 * d / (4 + d * d)}; }},
          {"weibull",
           AnyKernel::of<Weibull>(),
           {},
           true,
           [](Long d) { return Truth{-expm1l(-d) - d, expm1l(-d)}; }},
          {"gamma", AnyKernel::of<Gamma>(), {}, true, [](Long d) {
             return Truth{-expm1l(-d) - d, expm1l(-d)};
           }}};
}

TEST_P(Conformance, EveryTermAgreesWithLibmOverItsWholeRange) {
  const std::int64_t draws = slow() ? 500 : 20000;
  const double epsilon = single() ? 0x1p-23 : 0x1p-52;
  detail::Workspace& workspace = session().workspace();
  for (const TermCase& own : term_cases()) {
    // Probit's truth underflows past 140.
    const double reach = own.exponential ? (single() ? 86 : 706) : own.truth == probit ? 140 : 1e6;
    Values inputs;  // a predictor and an extra's log, with unlike sizes in neighbouring lanes
    for (std::int64_t i = 0; i < draws; ++i) {
      const double u = 2 * std::fmod(static_cast<double>(i) * std::numbers::phi, 1) - 1;
      inputs.insert(inputs.end(),
                    {static_cast<float>(std::sinh(u * std::asinh(100 * reach)) / 100), 0});
    }
    workspace.reset();
    const kernels::Batch batch = workspace.batch(2, draws);
    workspace.put(batch, 2, inputs);
    const kernels::RowSums sums{workspace.zeros<double>(3 * batch.stride), batch.stride, 1, 3};
    session().backend().run(
        kernels::RegressionRows{own.kernel,
                                draws,
                                1,
                                1,
                                workspace.reals(Values{1}),
                                workspace.reals(Values{own.row.first, own.row.second}),
                                workspace.reals(Values{0}),
                                batch,
                                {1},
                                sums});
    const Values values = workspace.fetch(sums.value(0), draws);
    const Values slopes = workspace.fetch(sums.slope(0, 0), draws);
    const double counts = std::max(own.row.first + own.row.second, 1.0);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Truth truth = own.truth(inputs[2 * i]);
      const auto near = [&](double ours, Long exact) {
        return fabsl(ours - exact) <= 8 * epsilon * (counts + fabsl(exact));
      };
      ASSERT_TRUE(near(values[i], truth.value) && near(slopes[i], truth.slope))
          << fmt::format("{} at {}: {}, {} for {}, {}", own.name, inputs[2 * i], values[i],
                         slopes[i], truth.value, truth.slope);
    }
  }
}

TEST_P(Conformance, NormalsAgreeWithTheQuantileInTheirTailsToo) {
  const std::int64_t draws = slow() ? 2000 : 50000;
  const Values ours = detail::draw_noise(session(), 3, {{.samples = draws, .seed = 5}});
  for (std::size_t draw = 0; draw < ours.size() / 3; ++draw) {
    const Values truth = plain_noise(5, draw, 3);
    for (std::size_t i = 0; i < 3; ++i)
      ASSERT_NEAR(ours[3 * draw + i] / truth[i], 1, 6 * (single() ? 0x1p-23 : 0x1p-52));
  }
  EXPECT_GT(std::ranges::max(ours), 3.2);
}

}  // namespace
}  // namespace cuelbo::test
