// A sweep's time and memory as its models grow in number, on the CPU.

#include <cuelbo/cuelbo.hpp>
#include <iostream>

#include "memory/peak.hpp"
#include "memory/sweep_table.hpp"
#include "timing.hpp"

namespace {

using namespace cuelbo;

/// The fastest of three.
double time_sweep(std::uint64_t terms, const std::vector<double>& prior_scales) {
  const Table table = bench::sweep_table(terms);
  Context context({.device = Device::cpu});
  std::int64_t models = 0;
  const double seconds = bench::fastest_of(3, [&] {
    models =
        sweep_subsets(context, table, {.call = "gaussian(y ~ .)", .prior_scales = prior_scales})
            .evaluated;
  });
  std::cout << models << " linear models of up to " << terms << " terms: " << seconds << " s\n";
  return seconds;
}

}  // namespace

int main() try {
  constexpr double kTargetMegabytes = 300;
  time_sweep(20, {});
  const double peak = bench::peak_megabytes();
  std::cout << "Peak resident memory: " << peak << " MB (target: under " << kTargetMegabytes
            << " MB)\n";
  // A grid gives ten times as many models of the same sizes.
  const double few = time_sweep(17, {1});
  const double many = time_sweep(17, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
  std::cout << "Ten times the models take " << many / few << " times as long (target: 11)\n";
  return peak < kTargetMegabytes ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
