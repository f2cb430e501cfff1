// What the library does with cards that are busy, full, slow or old.
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cards/fake_card.hpp"
#include "core/dispatcher.hpp"
#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/problems.hpp"
#include "support/temp_dir.hpp"
#include "support/user_models.hpp"

namespace cuelbo::test {
namespace {

using detail::Workload;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Each test needs a process of its own, with two simulated GPUs, as CTest gives it.
class Cards : public testing::Test {
 protected:
  void SetUp() override {
    if (environment("PTXSIM") != "1") GTEST_SKIP() << "only the simulator's cards can be changed";
    ASSERT_THAT(fake_card().started, IsEmpty()) << "run one test at a time";
  }

  /// That takes this long on one core in f64, by the cost model.
  static Workload lasting(double seconds) {
    return {.operations = seconds * detail::kLaneRate * detail::default_pack_bytes() / 8};
  }

  /// A short job, placed as one of this size would be.
  Placement place(Context& context, const Workload& work, const Model* model = nullptr) const {
    const Estimate e = context.dispatcher().run(
        [&] { return work; },
        [&](detail::Session&) { return estimate(context, model ? *model : model_, q_, options_); });
    Context cpu({Device::cpu});
    EXPECT_NEAR(e.value, estimate(cpu, model_, q_, options_).value, 1e-3);
    return e.placement;
  }

  void expect_cpu(const Workload& work, const std::string& reason, const Model* model = nullptr) {
    const Placement placement = place(automatic_, work, model);
    EXPECT_EQ(placement.device, Device::cpu);
    EXPECT_THAT(placement.reason, HasSubstr(reason));
  }

  PlainRegression regression_ = random_regression({Likelihood::logistic}, 12, 3);
  Model model_ = regression_.model();
  Approximation q_ = random_approximation(Family::full_rank, 3);
  EstimateOptions options_{.samples = 32};
  Context automatic_{{.threads = 1}};
};

TEST_F(Cards, AJobMustRepayTheStartOfCudaOnlyOnce_cuda) {
  EXPECT_EQ(fit(automatic_, model_of("pima.csv", kPimaSmall)).placement.device, Device::cpu);
  expect_cpu(lasting(0.5), "too small");
  EXPECT_THAT(fake_card().started, IsEmpty());
  const Placement large = place(automatic_, lasting(60));
  EXPECT_EQ(large.device, Device::cuda);
  EXPECT_EQ(large.hardware, "ptxsim");
  EXPECT_EQ(place(automatic_, lasting(0.5)).device, Device::cuda);
  EXPECT_EQ(fit(automatic_, model_of("pima.csv", "logistic(type ~ 1)"), {.target_error = 1})
                .placement.device,
            Device::cpu);
}

TEST_F(Cards, CudaThatTheProgramStartedIsUsedOnItsGpu_cuda) {
  ASSERT_EQ(cudaSetDevice(1), cudaSuccess);
  Context context({.threads = 1});
  EXPECT_EQ(place(context, lasting(0.5)).device, Device::cuda);
  EXPECT_THAT(fake_card().started, ElementsAre(1));
}

TEST_F(Cards, SerialWorkStaysOnTheCpu_cuda) {
  Workload serial = lasting(60);
  serial.span = serial.operations / 32;
  expect_cpu(serial, "serial");
  EXPECT_THAT(fake_card().started, IsEmpty());
}

TEST_F(Cards, ACardThatIsSlowInDoubleGetsOnlyFloat_cuda) {
  fake_card().single_to_double = 64;
  expect_cpu(lasting(60), "slow in f64");
  EXPECT_THAT(fake_card().started, IsEmpty());
  Context single({.precision = Precision::f32, .threads = 1});
  EXPECT_EQ(place(single, lasting(60)).device, Device::cuda);
}

TEST_F(Cards, BusyCardsMeanTheCpuOrAnError_cuda) {
  fake_card().busy = {0, 1};
  expect_cpu(lasting(60), "GPU 1 (ptxsim) cannot be used");
  EXPECT_EQ(devices().size(), 3);
  EXPECT_EQ(automatic_.device(), Device::cpu);
  EXPECT_THAT(error_from<Error>([] { return Context({Device::cuda}); }),
              AllOf(HasSubstr("no usable GPU: GPU 0"), HasSubstr("failed to start the device")));
}

TEST_F(Cards, AnOldCardIsPassedOverForTheNext_cuda) {
  fake_card().too_old = {0};
  EXPECT_FALSE(devices().at(1).usable);
  const Placement placement = place(automatic_, lasting(60));
  EXPECT_EQ(placement.device, Device::cuda);
  EXPECT_THAT(placement.reason, HasSubstr("8.0 or later"));
  EXPECT_THAT(fake_card().started, ElementsAre(1));
  EXPECT_THAT(error_from<Error>([] { return Context({Device::cuda}); }), HasSubstr("8.0 or later"));
}

TEST_F(Cards, ASweepGoesOnWithoutABusyCardUnlessItIsNamed_cuda) {
  fake_card().busy = {0};
  Context context({.device = Device::cuda, .share = GpuShare{}});
  const Sweep sweep =
      sweep_subsets(context, read_table(data_file("stackloss.csv")), {"gaussian(stack_loss ~ .)"});
  EXPECT_EQ(sweep.evaluated, 8);
  EXPECT_EQ(sweep.placement.device, Device::cuda);
  EXPECT_THAT(sweep.placement.reason, HasSubstr("GPU 0"));
  EXPECT_THAT(error_from<Error>([] { return Context({.share = GpuShare{{0, 1}}}); }),
              HasSubstr("GPU 0"));
}

TEST_F(Cards, AFullCardMeansTheCpu_cuda) {
  Workload large = lasting(600);
  large.bytes = 1e10;
  expect_cpu(large, "too full");
  setenv("PTXSIM_FAIL_AT", "3", 1);
  expect_cpu(lasting(60), "out of memory");
  unsetenv("PTXSIM_FAIL_AT");
  EXPECT_EQ(place(automatic_, lasting(60)).device, Device::cuda);
}

TEST_F(Cards, AFullCardIsPassedOverForAnother_cuda) {
  std::size_t free = 0;
  std::size_t total = 0;
  void* hoard = nullptr;
  ASSERT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
  ASSERT_EQ(cudaMalloc(&hoard, free - (1 << 20)), cudaSuccess);
  Context shared({.device = Device::cuda, .share = GpuShare{}});
  for (Context* context : {&automatic_, &shared}) {
    const Placement placement = place(*context, lasting(60));
    EXPECT_EQ(placement.device, Device::cuda);
    EXPECT_THAT(placement.reason, HasSubstr("GPU 0 (ptxsim) is too full"));
  }
  cudaFree(hoard);
}

TEST_F(Cards, NoOtherGpuIsStarted_cuda) {
  {
    Context context({.share = GpuShare{.rank = 1, .size = 2}});
    const Model traced = traced_logistic(regression_);
    for (const Model* model : {&traced, static_cast<const Model*>(&model_)}) {
      for (int repeat = 0; repeat < 4; ++repeat)
        EXPECT_EQ(place(context, lasting(60), model).device, Device::cuda);
    }
  }
  EXPECT_THAT(fake_card().started, ElementsAre(1));
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  Context other({.gpu = 1});
  place(other, {});
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
}

TEST_F(Cards, ADriverOlderThanNvrtcGetsMachineCode_cuda) {
  Context context({Device::cuda});
  fake_card().driver_version = CUDART_VERSION - 10;
  EXPECT_THROW(estimate(context, traced_logistic(regression_), q_, options_), Error);
  EXPECT_EQ(fake_card().loaded, "\177ELF");
}

TEST_F(Cards, AnOldRuntimeStopsOnlyTracedModels_cuda) {
  fake_card().runtime_version = 12060;
  const Model traced = traced_logistic(regression_);
  expect_cpu(lasting(60), "runtime of 12.6", &traced);
  EXPECT_EQ(place(automatic_, lasting(60)).device, Device::cuda);
}

TEST_F(Cards, AnEstimatorNeverWaits_cuda) {
  Context context({Device::cuda});
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, 4096), cudaSuccess);
  for (const Model& model : {model_, traced_logistic(regression_)}) {
    const double truth = estimate(context, model, q_, options_).value;
    Estimator estimator(context, model, Approximation::full_rank(3), options_);
    fake_card().waits = 0;
    estimator.enqueue(q_, static_cast<DeviceEstimate*>(memory), static_cast<double*>(memory) + 3);
    EXPECT_EQ(fake_card().waits, 0);
    cudaStreamSynchronize(static_cast<cudaStream_t>(context.stream()));
    double value = 0;
    cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost);
    EXPECT_NEAR(value, truth, 1e-11);
  }
  cudaFree(memory);
}

TEST_F(Cards, TensorKernelsFitInLittleSharedMemory_cuda) {
  constexpr unsigned kAdaBytes = 99 << 10;
  fake_card().shared_bytes = kAdaBytes;
  for (const Precision precision : {Precision::f32, Precision::f64}) {
    for (const std::size_t features : {128, 300}) {
      const Model model = random_regression({Likelihood::logistic}, 40, features).model();
      const Approximation q = random_approximation(Family::mean_field, features);
      Context gpu({Device::cuda, precision});
      Context cpu({Device::cpu, precision});
      fake_card().most_shared_bytes = 0;
      const EstimateOptions options{.samples = 160};
      EXPECT_THAT(
          estimate(gpu, model, q, options).gradient,
          testing::Pointwise(testing::DoubleNear(precision == Precision::f32 ? 1e-3 : 1e-10),
                             estimate(cpu, model, q, options).gradient));
      EXPECT_LE(fake_card().most_shared_bytes, kAdaBytes);
      // Only the tensor kernel asks for so much.
      EXPECT_EQ(fake_card().most_shared_bytes > 48 << 10, features == 128);
    }
  }
}

TEST_F(Cards, AForkedChildUsesTheCpuAndLeavesItsParentsGpuAlone_cuda) {
  std::optional<Context> gpu(std::in_place, ContextOptions{Device::cuda});
  place(*gpu, {});
  ASSERT_EQ(place(automatic_, lasting(60)).device, Device::cuda);
  const pid_t child = fork();
  if (child == 0) {
    fake_card().started.clear();
    expect_cpu(lasting(60), "forked");
    EXPECT_THAT(error_from<Error>([&] { return place(*gpu, {}); }), HasSubstr("spawn"));
    gpu.reset();
    EXPECT_THAT(fake_card().started, IsEmpty());
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Cards, ACheckpointResumesWhereItBegan_cuda) {
  const TempDir folder;
  const Table table = read_table(data_file("stackloss.csv"));
  const auto swept = [&](Context& context, const char* name) {
    return sweep_subsets(context, table, {"gaussian(stack_loss ~ .)"},
                         {.checkpoint = folder.path() / name});
  };
  const auto trained = [&](Context& context, int rounds) {
    const FitOptions options{.max_iterations = rounds,
                             .k = 2,
                             .batch_rows = 4,
                             .training = {.round_steps = 1, .checkpoint = folder.path() / "vae"}};
    return fit(context, make_model(table, "vae(., latent=1, hidden=2)"), options);
  };
  Context cpu({Device::cpu});
  Context gpu({Device::cuda});
  swept(cpu, "cpu");
  const Sweep first = swept(gpu, "gpu");
  trained(gpu, 1);

  const Sweep again = swept(automatic_, "gpu");
  EXPECT_EQ(again.placement.device, Device::cuda);
  EXPECT_EQ(again.resumed, 8);
  EXPECT_EQ(again.models[0].log_evidence.value, first.models[0].log_evidence.value);
  EXPECT_THAT(swept(automatic_, "cpu").placement.reason, HasSubstr("begun on the CPU"));
  EXPECT_EQ(trained(automatic_, 2).placement.device, Device::cuda);
  EXPECT_THAT(error_from([&] { return swept(cpu, "gpu"); }), HasSubstr("begun on the cuda device"));

  fake_card().busy = {0, 1};
  Context late;
  EXPECT_THAT(error_from([&] { return swept(late, "gpu"); }),
              AllOf(HasSubstr("begun on a GPU"), HasSubstr("no usable GPU")));
  fake_card().busy.clear();
}

}  // namespace
}  // namespace cuelbo::test
