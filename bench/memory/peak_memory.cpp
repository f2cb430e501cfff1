// Peak resident memory for ten million draws on the CPU. The peak belongs to the whole process, so
// this cannot share one with the other benchmarks.
#include <cstdint>
#include <iostream>

#include "memory/peak.hpp"
#include "pima.hpp"
#include "traced_logistic.hpp"

namespace {

constexpr std::int64_t kDraws = 10'000'000;
constexpr double kTargetMegabytes = 200;

}  // namespace

int main() try {
  using namespace cuelbo;
  Context context({.device = Device::cpu});
  const Model model = bench::pima_model();
  const Approximation q = fit(context, model).q;
  for (const Bound bound : {Bound::elbo(), Bound::importance_weighted(1000)}) {
    const Estimate result = estimate(context, model, q, {.bound = bound, .samples = kDraws});
    std::cout << "Pima, " << name(bound.kind) << " with gradient, " << result.samples
              << " draws: " << result.value << " +/- " << result.standard_error << '\n';
  }
  // Rows times draws would be 3.3 GB.
  constexpr std::size_t kRows = 100'000;
  const Model traced = bench::traced_logistic(Approximation::mean_field(8).draw(kRows),
                                              std::vector<double>(kRows, 1), 10);
  const Estimate long_data =
      estimate(context, traced, Approximation::mean_field(8), {.samples = 4096});
  std::cout << "Traced logistic, " << kRows << " rows, " << long_data.samples
            << " draws: " << long_data.value << '\n';
  const double peak = bench::peak_megabytes();
  std::cout << "Peak resident memory: " << peak << " MB (target: under " << kTargetMegabytes
            << " MB)\n";
  return peak < kTargetMegabytes ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
