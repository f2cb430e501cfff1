#include <gmock/gmock.h>

#include <cmath>

#include "support/errors.hpp"
#include "support/problems.hpp"
#include "support/user_models.hpp"

namespace cuelbo::test {
namespace {

Approximation shaped(Family family) {
  const Approximation q = random_approximation(family, 2, 1);
  Values parameters = q.parameters();
  for (std::size_t i = 4; i < parameters.size(); ++i) parameters[i] *= 1.5;
  return q.with_parameters(parameters);
}

TEST(ApproximationDensity, IntegratesToOneWithTheMeanOfItsDraws) {
  constexpr std::size_t kDraws = 40000;
  constexpr double kStep = 0.06;
  Values grid;
  for (int i = -300; i < 300; ++i) {
    for (int j = -300; j < 300; ++j) grid.insert(grid.end(), {i * kStep, j * kStep});
  }
  for (const Family family : kFamilies) {
    const Values densities = shaped(family).log_density(grid);
    Values moments(3);
    for (std::size_t i = 0; i < densities.size(); ++i) {
      for (int power = 0; power < 3; ++power) {
        moments[static_cast<std::size_t>(power)] +=
            std::exp(densities[i]) * kStep * kStep * std::pow(grid[2 * i + 1], power);
      }
    }
    EXPECT_NEAR(moments[0], 1, 1e-5) << name(family);
    const Values draws = shaped(family).draw(kDraws, 3);
    double mean = 0;
    for (std::size_t i = 0; i < kDraws; ++i) mean += draws[2 * i + 1] / kDraws;
    EXPECT_NEAR(mean, moments[1], 4 * std::sqrt(moments[2] / kDraws)) << name(family);
  }
}

// With q's own density as the model, every log weight is 0.
TEST(ApproximationDensity, IsTheOneThatEstimatesUse) {
  Context context({Device::cpu});
  for (const Family family : kFamilies) {
    const Approximation q = random_approximation(family, 5, 3);
    const Model model = make_callback_model(
        callback_of([&](const Values& z) { return Density{q.log_density(z)[0], {}}; }, 5));
    const Estimate e = estimate(context, model, q, {.gradient = Gradient::none, .samples = 50});
    EXPECT_NEAR(std::abs(e.value) + e.standard_error, 0, 1e-11) << name(family);
  }
  EXPECT_THAT(error_from([] { return Approximation::mean_field(2).log_density(Values{1, 2, 3}); }),
              testing::HasSubstr("whole number of points"));
}

}  // namespace
}  // namespace cuelbo::test
