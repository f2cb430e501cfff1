// Calibrates the rate law dy/dt = -k y^n to simulated concentrations, and asks whether n is 1 or 2.
// The solver is our own kernel on our own stream, so draws never leave the GPU.
// It fails unless each log evidence agrees with quadrature of the law's exact solution.
#include <cuda_runtime.h>
#include <cuelbo/cuelbo.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>

namespace {

constexpr int kSkipped = 77;
constexpr int kTimes = 6;
constexpr int kStepsPerTime = 3;
constexpr double kInterval = 0.5;
constexpr double kNoise = 0.04;
constexpr double kPriorSd = 0.5;
constexpr double kLogRootTwoPi = 0.91893853320467274;

/// The unknowns are log y(0) and log k.
struct Experiment {
  int order;
  double measured[kTimes];  ///< At times 0, kInterval, ...
};

__host__ __device__ double log_normal(double deviation, double sd) {
  return -deviation * deviation / (2 * sd * sd) - log(sd) - kLogRootTwoPi;
}

/// The concentration and its sensitivities to the unknowns.
struct State {
  double y, by_start, by_rate;

  __device__ State plus(double h, const State& slope) const {
    return {y + h * slope.y, by_start + h * slope.by_start, by_rate + h * slope.by_rate};
  }
};

__device__ State slope_at(const State& s, double k, int order) {
  const double per_unit = order == 1 ? -k : -k * s.y;
  const double jacobian = order * per_unit;
  return {per_unit * s.y, jacobian * s.by_start, jacobian * s.by_rate + per_unit * s.y};
}

__device__ State runge_kutta_step(const State& s, double k, int order) {
  constexpr double h = kInterval / kStepsPerTime;
  const State a = slope_at(s, k, order);
  const State b = slope_at(s.plus(h / 2, a), k, order);
  const State c = slope_at(s.plus(h / 2, b), k, order);
  const State d = slope_at(s.plus(h, c), k, order);
  return s.plus(h / 6, a).plus(h / 3, b).plus(h / 3, c).plus(h / 6, d);
}

/// One thread solves the equation for one draw.
__global__ void solve(cuelbo_draws draws, Experiment experiment) {
  const size_t draw = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (draw >= draws.count) return;
  const double* z = draws.z + 2 * draw;
  double log_density = log_normal(z[0], kPriorSd) + log_normal(z[1], kPriorSd);
  double by_start = -z[0] / (kPriorSd * kPriorSd);
  double by_rate = -z[1] / (kPriorSd * kPriorSd);
  const double k = exp(z[1]);
  State state{exp(z[0]), exp(z[0]), 0};
  for (int i = 0; i < kTimes; ++i) {
    for (int step = 0; i > 0 && step < kStepsPerTime; ++step)
      state = runge_kutta_step(state, k, experiment.order);
    const double residual = experiment.measured[i] - state.y;
    log_density += log_normal(residual, kNoise);
    by_start += residual * state.by_start / (kNoise * kNoise);
    by_rate += residual * state.by_rate / (kNoise * kNoise);
  }
  // The solver blows up only at rates that the data rule out, so those get a weight of zero.
  const bool solved = isfinite(log_density + by_start + by_rate);
  draws.log_density[draw] = solved ? log_density : -HUGE_VAL;
  if (draws.gradient == nullptr) return;
  draws.gradient[2 * draw] = solved ? by_start : 0;
  draws.gradient[2 * draw + 1] = solved ? by_rate : 0;
}

/// A failed launch's code comes back to us through cuelbo_last_callback_code.
int launch_solver(const cuelbo_draws* draws, void* experiment) {
  constexpr unsigned kThreads = 128;
  const auto blocks = static_cast<unsigned>((draws->count + kThreads - 1) / kThreads);
  solve<<<blocks, kThreads, 0, static_cast<cudaStream_t>(draws->stream)>>>(
      *draws, *static_cast<const Experiment*>(experiment));
  return cudaGetLastError();
}

double exact_solution(int order, double start, double k, double t) {
  return order == 1 ? start * std::exp(-k * t) : start / (1 + k * start * t);
}

Experiment simulate(int order, double start, double k) {
  std::mt19937_64 generator(1);
  std::normal_distribution<double> noise(0, kNoise);
  Experiment experiment{order, {}};
  for (int i = 0; i < kTimes; ++i)
    experiment.measured[i] = exact_solution(order, start, k, i * kInterval) + noise(generator);
  return experiment;
}

double log_evidence_by_quadrature(const Experiment& experiment) {
  constexpr int kPointsEachSide = 200;
  constexpr double kSpacing = 0.01;
  double sum = 0;
  for (int a = -kPointsEachSide; a <= kPointsEachSide; ++a) {
    for (int b = -kPointsEachSide; b <= kPointsEachSide; ++b) {
      double log_joint = log_normal(a * kSpacing, kPriorSd) + log_normal(b * kSpacing, kPriorSd);
      for (int i = 0; i < kTimes; ++i) {
        const double y = exact_solution(experiment.order, std::exp(a * kSpacing),
                                        std::exp(b * kSpacing), i * kInterval);
        log_joint += log_normal(experiment.measured[i] - y, kNoise);
      }
      sum += std::exp(log_joint);
    }
  }
  return std::log(sum * kSpacing * kSpacing);
}

void check(cuelbo_status status) {
  if (status != CUELBO_OK) throw std::runtime_error(cuelbo_last_error());
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

double number(const cuelbo_result* result, const char* key) {
  double value = 0;
  check(cuelbo_result_number(result, key, &value));
  return value;
}

auto new_options() {
  cuelbo_options* options = nullptr;
  check(cuelbo_options_create(&options));
  return std::unique_ptr<cuelbo_options, void (*)(cuelbo_options*)>(options,
                                                                    cuelbo_options_destroy);
}

cuelbo_context* context_on(cudaStream_t stream) {
  const auto options = new_options();
  check(cuelbo_options_set_text(options.get(), "device", "cuda"));
  check(cuelbo_options_set_stream(options.get(), stream));
  cuelbo_context* context = nullptr;
  check(cuelbo_context_create(options.get(), &context));
  return context;
}

cuelbo_model* model_of(Experiment& experiment) {
  const auto options = new_options();
  check(cuelbo_options_set_text(options.get(), "memory", "device"));
  check(cuelbo_options_set_text(options.get(), "names", "log_start,log_rate"));
  check(cuelbo_options_set_numbers(options.get(), "observations", experiment.measured, kTimes));
  cuelbo_model* model = nullptr;
  check(cuelbo_model_from_callback(launch_solver, &experiment, 2, options.get(), &model));
  return model;
}

bool sensitivities_are_right(cuelbo_context* context, const cuelbo_model* model) {
  const double z[]{0.1, -0.2};
  cuelbo_result* result = nullptr;
  const char* message = nullptr;
  check(cuelbo_check_gradient(context, model, z, 2, nullptr, &result));
  check(cuelbo_result_text(result, "message", 0, &message));
  std::puts(message);
  const bool passed = number(result, "passed") == 1;
  cuelbo_result_destroy(result);
  return passed;
}

bool report(const cuelbo_result* comparison, size_t index, const Experiment& experiment) {
  cuelbo_result* fit = nullptr;
  check(cuelbo_comparison_fit(comparison, index, &fit));
  const double evidence = number(fit, "log_evidence.value");
  const double error = number(fit, "log_evidence.se");
  const double truth = log_evidence_by_quadrature(experiment);
  double mean = 0;
  double sd = 0;
  check(cuelbo_fit_posterior(fit, "log_rate", &mean, &sd));
  std::printf("n = %d: probability %.3f, log k %.2f +/- %.2f, ", experiment.order,
              number(fit, "probability"), mean, sd);
  std::printf("log evidence %.3f +/- %.3f (quadrature: %.3f)\n", evidence, error, truth);
  cuelbo_result_destroy(fit);
  return error < 0.05 && std::abs(evidence - truth) < 5 * error;
}

bool calibrate(cudaStream_t stream) {
  std::puts("Simulated data, from n = 2, y(0) = 1 and k = 1");
  const Experiment data = simulate(2, 1, 1);
  std::array<Experiment, 2> variants{data, data};
  variants[0].order = 1;
  const std::array<cuelbo_model*, 2> models{model_of(variants[0]), model_of(variants[1])};
  cuelbo_context* context = context_on(stream);
  bool right = true;
  for (const cuelbo_model* model : models) right &= sensitivities_are_right(context, model);

  const auto options = new_options();
  check(cuelbo_options_set_integer(options.get(), "max-samples", 4096));
  cuelbo_result* comparison = nullptr;
  check(cuelbo_compare(context, models.data(), models.size(), options.get(), &comparison));
  for (size_t i = 0; i < variants.size(); ++i) right &= report(comparison, i, variants[i]);

  cuelbo_result_destroy(comparison);
  cuelbo_context_destroy(context);
  for (cuelbo_model* model : models) cuelbo_model_destroy(model);
  return right;
}

}  // namespace

int main() try {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    std::puts("There is no GPU or simulator, so this example cannot run.");
    const char* required = std::getenv("CUELBO_REQUIRE_GPU");
    return required != nullptr && std::string(required) == "1" ? EXIT_FAILURE : kSkipped;
  }
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const bool right = calibrate(stream);
  check(cudaStreamDestroy(stream));
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return EXIT_FAILURE;
}
