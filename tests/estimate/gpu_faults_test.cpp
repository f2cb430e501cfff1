#include <gmock/gmock.h>

#include <cstdlib>

#include "estimate/session.hpp"
#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {
namespace {

using testing::HasSubstr;

class GpuFaults : public testing::Test {
 protected:
  void SetUp() override { require_gpu(); }

  double value(Context& context) const {
    return estimate(context, model_, q_, {.bound = Bound::importance_weighted(4), .samples = 40})
        .value;
  }

 private:
  Model model_ = random_regression({Likelihood::negbin}, 10, 2).model();
  Approximation q_ = random_approximation(Family::full_rank, 3);
};

TEST_F(GpuFaults, TooLargeAnAllocationIsAnError_cuda) {
  Context context;
  EXPECT_EQ(context.device(), Device::cuda);
  const double before = value(context);
  EXPECT_THAT(error_from<Error>([&] { return context.session().backend().allocate(1ULL << 50); }),
              HasSubstr("CUDA failed to allocate"));
  EXPECT_EQ(value(context), before);
  EXPECT_THAT(error_from([] { return Context({.gpu = 999}); }), HasSubstr("no GPU 999"));
}

TEST_F(GpuFaults, TheContextSurvivesEachFailedAllocation_cuda) {
  if (environment("PTXSIM") != "1") GTEST_SKIP() << "only the simulator can fail an allocation";
  Context healthy({Device::cuda, Precision::f32});
  const double truth = value(healthy);
  int failures = 0;
  for (bool failed = true; failed;) {
    Context context({Device::cuda, Precision::f32});
    setenv("PTXSIM_FAIL_AT", std::to_string(failures + 1).c_str(), 1);
    try {
      value(context);
      failed = false;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("out of memory"));
      ++failures;
    }
    unsetenv("PTXSIM_FAIL_AT");
    EXPECT_EQ(value(context), truth) << failures;
  }
  EXPECT_GT(failures, 10);
}

}  // namespace
}  // namespace cuelbo::test
