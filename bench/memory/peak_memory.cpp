// Peak resident memory for ten million draws on the CPU. The peak belongs to the whole process, so
// this cannot share one with the other benchmarks.
#include <sys/resource.h>

#include <cstdint>
#include <iostream>

#include "pima.hpp"

namespace {

constexpr std::int64_t kDraws = 10'000'000;
constexpr double kTargetMegabytes = 200;

double peak_megabytes() {
  rusage usage{};
  if (getrusage(RUSAGE_SELF, &usage) != 0) throw cuelbo::Error("cannot read the memory in use");
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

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
  const double peak = peak_megabytes();
  std::cout << "Peak resident memory: " << peak << " MB (target: under " << kTargetMegabytes
            << " MB)\n";
  return peak < kTargetMegabytes ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
