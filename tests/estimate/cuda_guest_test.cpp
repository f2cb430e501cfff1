// The library inside someone else's CUDA program.
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"
#include "support/user_models.hpp"

namespace cuelbo::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

class GpuGuest : public testing::Test {
 protected:
  void SetUp() override {
    require_gpu();
    if (IsSkipped() || HasFailure()) return;
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    context_.emplace(
        ContextOptions{.device = Device::cuda,
                       .stream = stream_,
                       .allocator = {[this](std::size_t bytes) { return allocate(bytes); },
                                     [](void* memory, std::size_t) { cudaFree(memory); }}});
    memory_ = static_cast<double*>(allocate(4096 * sizeof(double)));
  }

  void TearDown() override {
    if (stream_ == nullptr) return;
    context_.reset();
    cudaFree(memory_);
    cudaStreamDestroy(stream_);
  }

  Context& context() { return context_.value(); }

  void* allocate(std::size_t bytes) {
    ++allocations_;
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes));
    return memory;
  }

  Values fetch(const double* from, std::size_t count) const {
    Values values(count);
    check(cudaMemcpyAsync(values.data(), from, count * sizeof(double), cudaMemcpyDeviceToHost,
                          stream_));
    check(cudaStreamSynchronize(stream_));
    return values;
  }

  void put(double* to, const Values& values) const {
    check(cudaMemcpyAsync(to, values.data(), values.size() * sizeof(double), cudaMemcpyHostToDevice,
                          stream_));
  }

  cudaStream_t stream_ = nullptr;
  std::optional<Context> context_;
  double* memory_ = nullptr;
  int allocations_ = 0;
  PlainRegression regression_ = random_regression({Likelihood::logistic}, 40, 20);
  Approximation q_ = random_approximation(Family::full_rank, 20);
  EstimateOptions options_{Bound::importance_weighted(4), Gradient::dreg, 64};
};

TEST_F(GpuGuest, AGraphReplaysAnEstimateWithFreshDraws_cuda) {
  EXPECT_EQ(context().stream(), stream_);
  auto* result = reinterpret_cast<DeviceEstimate*>(memory_);
  for (const Model& model : {regression_.model(), traced_logistic(regression_)}) {
    const Estimate truth = estimate(context(), model, q_, options_);
    Estimator captured(context(), model, Approximation::full_rank(20), options_);
    Estimator direct(context(), model, q_, options_);
    allocations_ = 0;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
    captured.enqueue(q_, result, memory_ + 3);
    check(cudaStreamEndCapture(stream_, &graph));
    check(cudaGraphInstantiate(&executable, graph, 0));
    for (int replay = 0; replay < 3; ++replay) {
      check(cudaGraphLaunch(executable, stream_));
      const Values figure = fetch(memory_, 2);
      const Values gradient = fetch(memory_ + 3, truth.gradient.size());
      if (replay == 0) {
        EXPECT_THAT(figure,
                    Pointwise(DoubleNear(1e-12), Values{truth.value, truth.standard_error}));
        EXPECT_THAT(gradient, Pointwise(DoubleNear(1e-10), truth.gradient));
      } else {
        EXPECT_NE(figure[0], truth.value);
      }
      direct.enqueue(q_, result, memory_ + 3);
      EXPECT_EQ(fetch(memory_ + 3, gradient.size()), gradient);
    }
    EXPECT_EQ(allocations_, 0);
    check(cudaGraphExecDestroy(executable));
    check(cudaGraphDestroy(graph));
    DeviceEstimate on_host{};
    EXPECT_THAT(error_from([&] { direct.enqueue(q_, &on_host, memory_); }),
                HasSubstr("memory that GPU 0 can reach"));
  }
}

TEST_F(GpuGuest, ADeviceCallbackGetsDeviceArraysAndTheStream_cuda) {
  const Callback on_host = callback_of(regression_, 20);
  Callback on_device = on_host;
  on_device.memory = Memory::device;
  on_device.evaluate = [&](const Draws& draws) {
    EXPECT_EQ(draws.stream, stream_);
    const Values z = fetch(draws.z, draws.count * draws.dim);
    Values densities(draws.count);
    Values gradients(z.size());
    on_host.evaluate({draws.count, draws.dim, z.data(), densities.data(), gradients.data()});
    put(draws.log_density, densities);
    put(draws.gradient, gradients);
  };
  const Estimate truth = estimate(context(), regression_.model(), q_, options_);
  const Estimate ours = estimate(context(), make_callback_model(on_device), q_, options_);
  EXPECT_NEAR(ours.value, truth.value, 1e-11);
  EXPECT_THAT(ours.gradient, Pointwise(DoubleNear(1e-10), truth.gradient));
  EXPECT_THAT(error_from([&] { return Estimator(context(), make_callback_model(on_host), q_); }),
              HasSubstr("host memory"));
}

TEST_F(GpuGuest, LogWeightsAreReducedInPlace_cuda) {
  const Values weights = Approximation::mean_field(1).draw(1001);
  put(memory_, weights);
  Context cpu({Device::cpu});
  const WeightsSummary truth = cuelbo::weights(cpu, weights);
  const WeightsSummary ours =
      cuelbo::weights(context(), {memory_, weights.size()}, {.memory = Memory::device});
  EXPECT_NEAR(ours.log_evidence.ess, truth.log_evidence.ess, 1e-8);
  EXPECT_NEAR(ours.iw_bound.value, truth.iw_bound.value, 1e-13);
  EXPECT_EQ(fetch(memory_, weights.size()), weights);
  EXPECT_THAT(
      error_from([&] { return cuelbo::weights(context(), weights, {.memory = Memory::device}); }),
      HasSubstr("can reach"));
}

}  // namespace
}  // namespace cuelbo::test
