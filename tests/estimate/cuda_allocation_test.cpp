// Each GPU allocation of each kind of work fails in turn.
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "support/platforms.hpp"
#include "support/problems.hpp"
#include "support/user_models.hpp"

namespace cuelbo::test {
namespace {

struct Job {
  const char* name;
  double (*run)(Context&);
};

const Table& few_rows() {
  static const Table table =
      Table()
          .add_numbers("y", {0, 2, 1, 3, 1, 4, 0, 5, 2, 6, 1, 1})
          .add_numbers("x", {-1, .3, .1, .9, -.2, 1.4, -.7, 2, .5, 1.7, 0, -.4})
          .add_numbers("g", {1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4});
  return table;
}

Fit rough_fit(Context& context, const char* call, TrainingOptions training = {}) {
  return fit(context, make_model(few_rows(), call),
             {.max_iterations = 1,
              .k = 2,
              .target_error = 10,
              .max_samples = 1024,
              .training = std::move(training)});
}

double bound_of(Context& context, const Model& model) {
  return estimate(context, model, random_approximation(Family::full_rank, model.dim()),
                  {.bound = Bound::importance_weighted(4), .samples = 40})
      .value;
}

constexpr Job kJobs[] = {
    {"estimate",
     [](Context& c) {
       return bound_of(c, random_regression({Likelihood::negbin}, 10, 2).model());
     }},
    {"traced",
     [](Context& c) {
       return bound_of(c, traced_logistic(random_regression({Likelihood::logistic}, 10, 2)));
     }},
    {"groups",
     [](Context& c) {
       return bound_of(
           c, make_model(few_rows(), "poisson(y ~ x + (1 | g), effects=integrated, nodes=3)"));
     }},
    {"weights", [](Context& c) { return weights(c, few_rows(), "x").log_evidence.value; }},
    {"fit", [](Context& c) { return rough_fit(c, "poisson(y ~ 1)").log_evidence.value; }},
    {"sweep",
     [](Context& c) {
       return sweep_subsets(c, few_rows(), {"gaussian(y ~ x + g)"}).inclusion.at(0).probability;
     }},
    {"topics", [](Context& c) { return rough_fit(c, "topics(y + g, k=2, starts=1)").elbo.value; }},
    {"process",
     [](Context& c) {
       return rough_fit(c, "gp(y ~ x, lengthscale=1, signal_sd=1, noise_sd=1)").elbo.value;
     }},
    {"network", [](Context& c) {
       static const Fit trained = [] {
         Context host({Device::cpu});
         return rough_fit(host, "vae(x + y, latent=1, hidden=2)", {.round_steps = 1});
       }();
       return score(c, trained, few_rows(), {.k = 2}).figures.at(0).value;
     }}};

std::size_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  EXPECT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
  return free;
}

class FailedAllocation : public testing::TestWithParam<Job> {
 protected:
  void SetUp() override {
    if (environment("PTXSIM") != "1") GTEST_SKIP() << "only the simulator can fail an allocation";
  }
};

TEST_P(FailedAllocation, IsAClearErrorAndLeaksNothing_cuda) {
  const ContextOptions gpu{Device::cuda, Precision::f32};
  const std::size_t before = free_bytes();
  double truth = 0;
  {
    Context healthy(gpu);
    truth = GetParam().run(healthy);
  }
  void* least = nullptr;
  ASSERT_EQ(cudaMalloc(&least, 1), cudaSuccess);
  ASSERT_LT(free_bytes(), before) << "a leak would not be seen";
  ASSERT_EQ(cudaFree(least), cudaSuccess);
  int failures = 0;
  for (bool failed = true; failed;) {
    {
      std::optional<Context> context;
      setenv("PTXSIM_FAIL_AT", std::to_string(failures + 1).c_str(), 1);
      try {
        EXPECT_EQ(GetParam().run(context.emplace(gpu)), truth);
        failed = false;
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("out of memory"));
        ++failures;
      }
      unsetenv("PTXSIM_FAIL_AT");
      if (context) {
        EXPECT_EQ(GetParam().run(*context), truth) << failures;
      }
    }
    ASSERT_EQ(free_bytes(), before) << failures;
  }
  EXPECT_GT(failures, 1);
}

INSTANTIATE_TEST_SUITE_P(In, FailedAllocation, testing::ValuesIn(kJobs),
                         [](const auto& job) { return job.param.name; });

}  // namespace
}  // namespace cuelbo::test
