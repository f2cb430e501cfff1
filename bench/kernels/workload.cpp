// Runs each hot kernel once, at sizes that a simulator can profile. See check.py.
#include <iostream>

#include "pima.hpp"
#include "problems.hpp"

int main() try {
  using namespace cuelbo;
  for (const Precision precision : {Precision::f32, Precision::f64}) {
    Context context({Device::cuda, precision});
    const auto run = [&](const bench::Problem& problem, std::int64_t draws) {
      estimate(context, problem.model, problem.q, {.samples = draws});
    };
    run(bench::regression_problem(Likelihood::logistic, 512, 8, Family::mean_field), 4096);
    run(bench::regression_problem(Likelihood::logistic, 4096, 128, Family::mean_field), 128);
    run(bench::gaussian_problem(128), 1024);
    weights_bound(context, Approximation::mean_field(1).draw(1 << 16), {.k = 1024});
  }
  Context context({Device::cuda, Precision::f32});
  sweep_subsets(context, read_table(bench::data_file("pima.csv")),
                {"logistic(type ~ glu + bmi + ped)"});
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
