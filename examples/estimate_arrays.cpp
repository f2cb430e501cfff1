// Builds a Poisson regression from arrays, and bounds its log evidence under a chosen q.
#include <cuelbo/cuelbo.hpp>
#include <iomanip>
#include <iostream>
#include <vector>

int main() try {
  const std::vector<double> dose{-1.5, -1, -0.5, 0, 0.5, 1, 1.5};
  const std::vector<double> count{1, 1, 2, 3, 4, 7, 9};
  const cuelbo::Model model = cuelbo::make_regression({.likelihood = cuelbo::Likelihood::poisson,
                                                       .predictors = dose,
                                                       .response = count,
                                                       .standardize = false,
                                                       .prior_scale = 5});

  // The intercept, then the slope.
  const std::vector<double> mean{1, 0.7};
  const std::vector<double> sd{0.3, 0.3};
  const auto q = cuelbo::Approximation::mean_field(mean, sd);

  cuelbo::Context context;
  const cuelbo::Estimate elbo = cuelbo::estimate(context, model, q, {.samples = 1 << 20});
  const cuelbo::Estimate tighter = cuelbo::estimate(
      context, model, q, {.bound = cuelbo::Bound::importance_weighted(256), .samples = 1 << 20});

  std::cout << std::fixed << std::setprecision(3);
  std::cout << "ELBO " << elbo.value << " +/- " << elbo.standard_error << '\n';
  std::cout << "IW bound " << tighter.value << " +/- " << tighter.standard_error << '\n';
  std::cout << "ELBO gradient (means, then log sds):";
  for (const double slope : elbo.gradient) std::cout << ' ' << slope;
  std::cout << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
