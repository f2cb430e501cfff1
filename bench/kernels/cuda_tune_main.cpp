// Runs the tuner's trials through the library's own back end, and times its launch strategies.
#include <fmt/format.h>

#include <cstdlib>
#include <iostream>

#include "estimate/pipeline.hpp"
#include "kernels/tune.hpp"
#include "models/regression/target.hpp"
#include "problems.hpp"
#include "runtime/cuda_calls.hpp"
#include "runtime/gpus.hpp"
#include "timing.hpp"

namespace cuelbo::bench {

using namespace detail;

struct Trial::State {
  explicit State(Precision precision)
      : backend(make_cuda_backend({.precision = precision})), data(*backend), sums(*backend) {}

  std::unique_ptr<Backend> backend;
  Workspace data;
  Workspace sums;
  kernels::RegressionRows stage;
  std::vector<double> first_sums;
};

Trial::Trial(Index rows, Index features, Index draws, bool single_precision)
    : state_(std::make_unique<State>(single_precision ? Precision::f32 : Precision::f64)) {
  const auto normals = [](Index count, double sd) {
    return Approximation::mean_field(std::vector{0.0}, std::vector{sd})
        .draw(to_size(count), to_size(count));
  };
  std::vector<double> signs = normals(2 * rows, 1);
  for (double& sign : signs) sign = sign > 0 ? 1 : -1;
  Workspace& data = state_->data;
  const kernels::Batch deviation = data.batch(features, draws);
  data.put(deviation, features, normals(features * draws, 0.05));
  state_->stage = {kernels::AnyKernel::of<kernels::Logistic>(),
                   draws,
                   rows,
                   features,
                   data.reals(normals(rows * features, 1)),
                   data.reals(signs),
                   data.reals(normals(rows, 1)),
                   deviation,
                   {},
                   {nullptr, deviation.stride, 1, 1 + features}};
}

Trial::~Trial() = default;

double Trial::time(const std::string& label, Index splits, const Plan& plan, bool once) {
  Backend& backend = *state_->backend;
  kernels::RowSums& sums = state_->stage.sums;
  const Index size = sums.per_split * sums.stride;
  state_->sums.reset();
  sums.data = state_->sums.zeros<double>(splits * size);
  sums.splits = splits;
  kernels::cuda::Launch launch = plan(state_->stage);
  check(launch.reserve(describe_card(current_gpu())), "reserve shared memory");
  auto* stream = static_cast<cudaStream_t>(backend.stream());
  const auto run = [&](int times) {
    for (int i = 0; i < times; ++i) {
      check(launch.start(stream), "launch " + label);
      add_splits(backend, sums);
    }
    check(cudaStreamSynchronize(stream), "run " + label);
  };

  const double first_seconds = fastest_of(1, [&] { run(1); });
  const std::vector<double> own = state_->sums.fetch(sums.data, size);
  if (state_->first_sums.empty()) state_->first_sums = own;
  const double tolerance =
      (backend.single() ? 1e-6 : 1e-13) * static_cast<double>(state_->stage.rows);
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (std::abs(own[i] - state_->first_sums[i]) <= tolerance) continue;
    throw Error(fmt::format("{} gives {} in place of {}", label, own[i], state_->first_sums[i]));
  }
  constexpr int kTimes = 4;  // in a row, so that the wait at the end counts for little
  return once ? first_seconds : fastest_of(2, [&] { run(kTimes); }) / kTimes;
}

namespace {

void tune_graphs(bool few) {
  const Problem problem = regression_problem(Likelihood::logistic, 532, 8, Family::full_rank);
  std::cout << "\nAn estimate of 532 rows x 8 features x 32 draws, in f32\n";
  for (const int repeats : {0, 3}) {
    Session session(make_cuda_backend({.precision = Precision::f32}, list_gpus().front(), repeats));
    Request request{{.samples = 32}};
    const double seconds = fastest_of(few ? 4 : 2000, [&] {
      ++request.options.seed;
      run_pipeline(session, problem.model, problem.q.distribution(), request);
    });
    std::cout << fmt::format("{:10.1f} us  kGraphAfterRepeats = {}\n", seconds * 1e6, repeats);
  }
}

}  // namespace
}  // namespace cuelbo::bench

int main() try {
  using namespace cuelbo;
  const DeviceInfo gpu = devices().at(1);
  if (!gpu.usable) throw Error("no usable GPU: " + gpu.detail);
  const bool few = std::getenv("CUELBO_SMALL_TESTS") != nullptr;
  std::cout << (few ? "A rehearsal on small problems: these times mean nothing." : gpu.name)
            << '\n';
  bench::tune_regressions(detail::describe_card(detail::current_gpu()), few);
  bench::tune_graphs(few);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
