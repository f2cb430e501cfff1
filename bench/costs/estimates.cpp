// Sets the estimates by which `auto` chooses a device beside real times, for the constants in
// src/runtime/cost_model.hpp. CUELBO_SMALL_TESTS=1 makes it a rehearsal.
#include <fmt/format.h>

#include <cstdlib>
#include <iostream>

#include "core/dispatcher.hpp"
#include "estimate/pipeline.hpp"
#include "problems.hpp"
#include "sweep/workload.hpp"
#include "timing.hpp"
#include "traced_logistic.hpp"

namespace cuelbo::bench {
namespace {

using namespace detail;

struct CostedJob {
  std::string label;
  Workload work;
  std::function<void(Context&)> run;
};

CostedJob estimate_job(const std::string& kind, const Model& model, const Approximation& q,
                       Index draws) {
  const EstimateOptions options{.samples = draws};
  return {fmt::format("{}, {} draws", kind, draws), estimate_workload(model, q, options),
          [=](Context& context) { estimate(context, model, q, options); }};
}

CostedJob fit_job(const std::string& label, const Model& model, const FitOptions& options = {}) {
  return {label, model.target()->fit_workload(options),
          [=](Context& context) { fit(context, model, options); }};
}

Table bundled(const char* name) {
  const char* folder = std::getenv("CUELBO_DATA_DIR");
  return read_table(std::filesystem::path(folder == nullptr ? CUELBO_DATA_DIR : folder) / name);
}

Model traced_regression(std::size_t rows) {
  const std::vector<double> x = Approximation::mean_field(8).draw(rows);
  std::vector<double> y = Approximation::mean_field(1).draw(rows, 1);
  for (double& value : y) value = value > 0 ? 1 : 0;
  return traced_logistic(x, y, 1);
}

std::vector<CostedJob> jobs(bool few) {
  const auto logistic = [](std::size_t rows, std::size_t features) {
    return regression_problem(Likelihood::logistic, rows, features, Family::mean_field);
  };
  const Problem tiny = logistic(32, 8);
  const Model traced = traced_regression(few ? 32 : 20'000);
  std::vector<CostedJob> all;
  all.push_back(estimate_job("32 x 8", tiny.model, tiny.q, 32));
  all.push_back(estimate_job("traced", traced, tiny.q, few ? 32 : 4096));
  if (few) return all;

  const Problem narrow = logistic(20'000, 8);
  const Problem wide = logistic(20'000, 128);
  all.push_back(estimate_job("20,000 x 8", narrow.model, narrow.q, 16'384));
  all.push_back(estimate_job("20,000 x 128", wide.model, wide.q, 4096));
  all.push_back(fit_job("fit of 20,000 x 8", narrow.model));
  all.push_back(fit_job("fit of traced", traced));
  for (const auto& [file, call] : {std::pair{"pima.csv", "logistic(type ~ .)"},
                                   {"epil.csv", "poisson(y ~ lbase + (1 | subject))"},
                                   {"sp500.csv", "regimes(ret)"},
                                   {"faithful.csv", "mixture(., k=2)"},
                                   {"mcycle.csv", "gp(accel ~ times)"},
                                   {"digits.csv", "topics(. - label)"},
                                   {"digits.csv", "vae(. - label)"},
                                   {"pima.csv", "mlp(bmi ~ .)"}}) {
    all.push_back(fit_job(call, make_model(bundled(file), call)));
  }
  const Table pima = bundled("pima.csv");
  const Subsets subsets{"logistic(type ~ . + log(bmi) + log(age) + log(ped) + log(bp) + log(glu))"};
  Workload swept = sweep_workload(*subset_space(pima.data(), subsets, {}));
  all.push_back({"sweep of 4,096", std::move(swept),
                 [=](Context& context) { sweep_subsets(context, pima, subsets); }});
  return all;
}

void compare_costs(Precision precision, const std::optional<Gpu>& card, bool few) {
  Context cpu({Device::cpu, precision});
  const CpuSpeed cores{static_cast<int>(cpu.session().backend().concurrency()),
                       default_pack_bytes()};
  std::optional<Context> gpu;
  if (card) gpu.emplace(ContextOptions{.precision = precision, .gpu = card->info.gpu});
  std::cout << fmt::format("\n{:<38}{:>14}{:>10}{:>14}{:>10}{:>10}\n",
                           fmt::format("Milliseconds in {}", name(precision)), "CPU estimate",
                           "taken", "GPU estimate", "at first", "again");
  for (const CostedJob& job : jobs(few)) {
    const auto taken = [&](Context& context) {
      return 1e3 * fastest_of(1, [&] { job.run(context); });
    };
    std::cout << fmt::format("{:<38}{:14.2f}{:10.2f}", job.label,
                             1e3 * cpu_seconds(job.work, precision, cores), taken(cpu));
    if (card && gpu) {
      const double first = taken(*gpu);
      std::cout << fmt::format("{:14.2f}{:10.2f}{:10.2f}",
                               1e3 * gpu_seconds(job.work, precision, card->speed), first,
                               taken(*gpu));
    }
    std::cout << '\n' << std::flush;  // a time limit may stop it at any row
  }
}

}  // namespace
}  // namespace cuelbo::bench

int main(int argc, char** argv) try {
  using namespace cuelbo;
  Precision precision = Precision::f64;
  if (argc > 1) parse(argv[1], precision);
  const bool few = std::getenv("CUELBO_SMALL_TESTS") != nullptr;
  if (few) std::cout << "A rehearsal on small problems: these times mean nothing.\n";
  std::optional<detail::Gpu> card;
  const double start = bench::fastest_of(1, [&] {
    if (Context().device() == Device::cuda) card = detail::cuda_module().gpus().at(0);
  });
  std::cout << devices()[0].detail << '\n';
  if (card) {
    std::cout << fmt::format("{} started in {:.3f} s; kColdStartSeconds = {}\n", card->info.name,
                             start, detail::kColdStartSeconds);
  }
  bench::compare_costs(precision, card, few);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
