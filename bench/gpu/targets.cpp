// Usage: cuelbo_targets sweep|large|annealing
// Times a whole job on the GPU beside its target for an H100. It fails only if the answer is wrong.
// CUELBO_SMALL_TESTS=1 makes it a rehearsal, which gives no verdict.
#include <fmt/format.h>

#include <cmath>
#include <iostream>
#include <thread>

#include "gpu/rehearsal.hpp"
#include "pima.hpp"
#include "problems.hpp"
#include "timing.hpp"

namespace cuelbo::bench {
namespace {

struct Result {
  std::string text;
  bool met;
};

Model model_of(const Simulated& data) {
  return make_regression({Likelihood::logistic, data.predictors, data.response});
}

Result time_sweep(Context& gpu, bool small) {
  constexpr double kTarget = 100'000;
  const Table pima = read_table(data_file("pima.csv"));
  const Subsets subsets{small ? "gaussian(bmi ~ glu + age)" : kPimaSubsets};
  const Sweep first = sweep_subsets(gpu, pima, subsets);
  const double rate = static_cast<double>(first.evaluated) /
                      fastest_of(3, [&] { sweep_subsets(gpu, pima, subsets); });
  return {fmt::format("A sweep of the Pima data fits {:.0f} models a second; target {:.0f}", rate,
                      kTarget),
          rate >= kTarget};
}

/// From arrays in memory, so making the model and sending its data both count.
Result time_large_fit(Context& gpu, bool small) {
  constexpr double kTarget = 1;
  const std::size_t rows = small ? 40 : 1'000'000;
  const std::size_t features = small ? 2 : 100;
  const Simulated data = simulate_regression(Likelihood::logistic, rows, features);
  std::optional<Fit> fitted;
  const double seconds =
      fastest_of(1, [&] { fitted = fit(gpu, model_of(data), options_for(small)); });
  for (std::size_t j = 0; j < features; ++j) {
    const Marginal& found = fitted.value().posterior.at(1 + j);
    if (!(std::abs(found.mean - data.coefficients[j]) < 5 * found.sd))
      throw Error(
          fmt::format("{} is {}, and truly {}", found.name, found.mean, data.coefficients[j]));
  }
  return {fmt::format("A logistic fit of {} x {} takes {:.2f} s; target {} s", rows, features,
                      seconds, kTarget),
          seconds <= kTarget};
}

/// The devices may stop after different numbers of runs, so it compares the time for a particle.
Result time_annealing(Context& gpu, bool small) {
  constexpr double kTarget = 20;
  constexpr int kCores = 16;
  const Model model =
      model_of(simulate_regression(Likelihood::logistic, small ? 8 : 20'000, small ? 1 : 32));
  FitOptions options = options_for(small);
  options.method = Evidence::Method::annealing;
  options.max_evaluations = small ? 40'000 : 1 << 24;
  const auto anneal = [&](Context& context) {
    Evidence evidence;
    const double seconds =
        fastest_of(1, [&] { evidence = fit(context, model, options).log_evidence; });
    if (evidence.method != Evidence::Method::annealing) throw Error("the annealing did not finish");
    return std::pair{evidence, seconds / static_cast<double>(evidence.samples)};
  };
  const int cores = std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kCores);
  Context cpu({.device = Device::cpu, .threads = cores});
  const auto [ours, gpu_seconds] = anneal(gpu);
  const auto [other, cpu_seconds] = anneal(cpu);
  if (!(std::abs(ours.value - other.value) <
        5 * std::hypot(ours.standard_error, other.standard_error))) {
    throw Error(fmt::format("the log evidence is {} on the GPU and {} on the CPU", ours.value,
                            other.value));
  }
  const double ratio = cpu_seconds * cores / kCores / gpu_seconds;
  return {
      fmt::format("Annealing is {:.3g} times as fast as on {} cores{}; target {}", ratio, kCores,
                  cores < kCores ? fmt::format(" (modelled from {})", cores) : "", kTarget),
      ratio >= kTarget};
}

}  // namespace
}  // namespace cuelbo::bench

int main(int argc, char** argv) try {
  using namespace cuelbo::bench;
  const std::string_view job = argc == 2 ? argv[1] : "";
  const auto time = job == "sweep"       ? time_sweep
                    : job == "large"     ? time_large_fit
                    : job == "annealing" ? time_annealing
                                         : nullptr;
  if (time == nullptr) throw cuelbo::InputError("usage: cuelbo_targets sweep|large|annealing");
  const bool small = is_rehearsal();
  cuelbo::Context gpu({cuelbo::Device::cuda});
  static_cast<void>(gpu.device());  // starts the card, which is not timed
  const Result result = time(gpu, small);
  std::cout << result.text << ": "
            << (small        ? "a rehearsal, whose time means nothing"
                : result.met ? "met"
                             : "MISSED")
            << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
