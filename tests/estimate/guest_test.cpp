// The library inside someone else's process.
#include <gmock/gmock.h>

#include <thread>

#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"
#include "support/user_models.hpp"

namespace cuelbo::test {
namespace {

using testing::HasSubstr;

class Guest : public testing::Test {
 protected:
  PlainRegression regression_ = random_regression({Likelihood::logistic}, 200, 3);
  Model model_ = traced_logistic(regression_);
  Approximation q_ = random_approximation(Family::full_rank, 3);
};

TEST_F(Guest, UsesTheCallersAllocatorOnlyUntilItIsWarm) {
  int calls = 0;
  std::size_t held = 0;
  const Allocator allocator{[&](std::size_t bytes) {
                              ++calls;
                              held += bytes;
                              return ::operator new(bytes, std::align_val_t{64});
                            },
                            [&](void* memory, std::size_t bytes) {
                              held -= bytes;
                              ::operator delete(memory, std::align_val_t{64});
                            }};
  for (const Model& model : {model_, regression_.model()}) {
    Context context({.device = Device::cpu, .allocator = allocator});
    const double first = estimate(context, model, q_).value;
    EXPECT_GT(std::exchange(calls, 0), 0);
    EXPECT_EQ(estimate(context, model, q_).value, first);
    EXPECT_EQ(calls, 0);
  }
  EXPECT_EQ(held, 0);
  Context starved({.device = Device::cpu,
                   .allocator = {[](std::size_t) { return nullptr; }, allocator.release}});
  EXPECT_THAT(error_from<Error>([&] { return estimate(starved, model_, q_); }),
              HasSubstr("allocator refused"));
  EXPECT_THAT(error_from([&] { return Context({.allocator = allocator}); }),
              HasSubstr("choose the cpu or cuda"));
}

TEST_F(Guest, ReportsProgressAndCanBeCancelledAnywhere) {
  std::vector<std::string> tasks;
  Progress last;
  int allowed = 1 << 30;
  int calls = 0;
  Context context({.device = Device::cpu, .progress = [&](const Progress& progress) {
                     if (tasks.empty() || tasks.back() != progress.task)
                       tasks.emplace_back(progress.task);
                     last = progress;
                     return ++calls <= allowed;
                   }});
  estimate(context, model_, q_, {.samples = 50000});
  EXPECT_GT(calls, 1);
  EXPECT_EQ(last.done, 50000);
  EXPECT_EQ(last.total, 50000);
  calls = 0;
  const double evidence = fit(context, model_).log_evidence.value;
  EXPECT_THAT(tasks, testing::ElementsAre("estimating", "optimising", "estimating bounds",
                                          "estimating the evidence", "searching for modes"));
  const int all = calls;
  for (allowed = 0; allowed < all; allowed += 3) {
    calls = 0;
    EXPECT_THROW(compare(context, {model_}), Cancelled) << allowed;
  }
  calls = 0;
  EXPECT_EQ(fit(context, model_).log_evidence.value, evidence);
}

TEST_F(Guest, SeparateContextsGiveTheSameBitsOnThreads) {
  const auto work = [&] {
    Context context({.device = Device::cpu, .threads = 2});
    return estimate(context, model_, q_).gradient;
  };
  Context alone({.device = Device::cpu, .threads = 1});
  const Values truth = estimate(alone, model_, q_).gradient;
  std::vector<Values> results(3);
  {
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (std::size_t i = 0; i < 3; ++i) threads.emplace_back([&, i] { results[i] = work(); });
  }
  EXPECT_THAT(results, testing::Each(truth));
}

TEST_F(Guest, AnEstimatorStartsAsEstimateAndThenDrawsAfresh) {
  Context context({Device::cpu});
  for (const Family family : kFamilies) {
    const Approximation q = random_approximation(family, 3);
    for (const EstimateOptions& options :
         {EstimateOptions{Bound::beta_weighted(2), Gradient::stl, 4096},
          {Bound::importance_weighted(8), Gradient::reparam, 4096, 5, Sampling::rqmc}}) {
      const Estimate truth = estimate(context, model_, q, options);
      Estimator estimator(context, model_, q, options);
      estimate(context, toy(), Approximation::mean_field(1));
      DeviceEstimate result{};
      Values gradient(q.parameters().size());
      estimator.enqueue(q, &result, gradient.data());
      // The back end fuses multiplications and additions that the host rounds apart.
      EXPECT_NEAR(result.value, truth.value, 1e-12);
      EXPECT_NEAR(result.standard_error, truth.standard_error, 1e-12);
      EXPECT_EQ(result.reliable != 0, truth.reliable);
      EXPECT_THAT(gradient, testing::Pointwise(testing::DoubleNear(1e-10), truth.gradient));
      estimator.enqueue(q, &result, gradient.data());
      EXPECT_NE(result.value, truth.value);
      EXPECT_NEAR(result.value, truth.value,
                  4.5 * std::hypot(result.standard_error, truth.standard_error));
    }
  }
}

TEST_F(Guest, AnEstimatorRefusesOrFlagsWhatItCannotDo) {
  Context context({Device::cpu});
  EXPECT_THAT(error_from([&] { return Estimator(context, model_, q_, {Bound::cubo()}); }),
              HasSubstr("never waits"));
  Callback callback = callback_of([](const Values&) { return Density{0, {0, NAN, 0}}; }, 3);
  Estimator estimator(context, make_callback_model(callback), q_);
  DeviceEstimate result{0, 0, 1};
  Values gradient(q_.parameters().size());
  EXPECT_THAT(error_from([&] { estimator.enqueue(q_, &result, nullptr); }), HasSubstr("null"));
  EXPECT_THAT(
      error_from([&] { estimator.enqueue(q_.convert(Family::flow), &result, gradient.data()); }),
      HasSubstr("fullrank q of 3"));
  estimator.enqueue(q_, &result, gradient.data());
  EXPECT_EQ(result.reliable, 0);
}

}  // namespace
}  // namespace cuelbo::test
