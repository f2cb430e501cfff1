#include <gmock/gmock.h>

#include "core/session.hpp"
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
  Context context({Device::cuda});
  EXPECT_EQ(context.device(), Device::cuda);
  const double before = value(context);
  EXPECT_THAT(error_from<Error>([&] { return context.session().backend().allocate(1ULL << 50); }),
              HasSubstr("CUDA failed to allocate"));
  EXPECT_EQ(value(context), before);
  EXPECT_THAT(error_from([] { return Context({.gpu = 999}); }), HasSubstr("no GPU 999"));
}

}  // namespace
}  // namespace cuelbo::test
