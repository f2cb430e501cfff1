#include "estimate/plan.hpp"

#include <gtest/gtest.h>

namespace cuelbo::detail {
namespace {

TEST(Plan, CountsPastThirtyOneBits) {
  const Plan plan = make_plan({.samples = (Index{1} << 31) - 2}, 256);
  EXPECT_EQ(plan.spans(), 8388608);
  EXPECT_EQ(plan.span(plan.spans() - 1).count, 254);
  EXPECT_EQ(make_plan({.samples = 4294967297}, 256).samples(), 4294967297);
}

}  // namespace
}  // namespace cuelbo::detail
