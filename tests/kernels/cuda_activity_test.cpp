#include "runtime/cuda_activity.hpp"

#include <gmock/gmock.h>

#include "runtime/gpus.hpp"
#include "runtime/workspace.hpp"
#include "support/platforms.hpp"

namespace cuelbo::test {
namespace {

class Activity : public testing::Test {
 protected:
  void SetUp() override { require_gpu(); }
};

TEST_F(Activity, CountsLaunchesGraphsWaitsAndBytes_cuda) {
  const auto backend = detail::make_cuda_backend({Device::cuda});
  detail::Workspace memory(*backend);
  const std::vector<double> ones(1200, 1);
  // It adds the second half to the first.
  const kernels::AddSplits add{{600}, memory.copy_of<double>(ones), 1200};
  backend->run(add);
  EXPECT_EQ(memory.fetch(add.sums, 5), std::vector<double>(5, 2));
  const detail::GpuActivity plain = detail::take_activity(*backend);
  EXPECT_EQ(plain.launches, 1);
  EXPECT_EQ(plain.graph_launches, 0);
  EXPECT_EQ(plain.waits, 1);
  EXPECT_EQ(plain.bytes_up, 9600);
  EXPECT_EQ(plain.bytes_down, 40);
  EXPECT_EQ(plain.widest_blocks, 3);
  EXPECT_EQ(plain.widest_threads, 768);
  EXPECT_GT(plain.blocked_seconds, 0);

  for (int run = 1; run <= 5; ++run) {
    const detail::Backend::Range range(*backend, "test", /*holds=*/true);
    backend->run(add);
    backend->run(add);
    EXPECT_EQ(memory.fetch(add.sums, 1)[0], 2 + 2 * run);
  }
  // The download is a third kernel, and the third run is the first graph.
  const detail::GpuActivity held = detail::take_activity(*backend);
  EXPECT_EQ(held.launches, 6);
  EXPECT_EQ(held.graph_launches, 3);
  EXPECT_EQ(held.waits, 5);
  EXPECT_EQ(held.bytes_up, 0);
  EXPECT_EQ(held.bytes_down, 40);
}

}  // namespace
}  // namespace cuelbo::test
