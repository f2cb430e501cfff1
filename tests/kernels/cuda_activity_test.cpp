#include "runtime/cuda_activity.hpp"

#include <gmock/gmock.h>

#include "core/session.hpp"
#include "infer/fit.hpp"
#include "runtime/gpus.hpp"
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

TEST_F(Activity, ATrainingStepIsOneGraphLaunchWithTheSameBits_cuda) {
  const Table table = Table()
                          .add_numbers("x", {-1, .3, .1, .9, -.2, 1.4})
                          .add_numbers("y", {.5, 2.1, 1.2, 3.3, .9, 4.2});
  for (const char* call : {"vae(x + y, latent=1, hidden=2)", "mlp(y ~ x, hidden=2)"}) {
    SCOPED_TRACE(call);
    const auto train = [&](std::int64_t steps, std::optional<int> graph_repeats = {}) {
      detail::Session session(
          detail::make_cuda_backend({Device::cuda}, detail::list_gpus().front(), graph_repeats));
      const Fit f = detail::fit_on(session, make_model(table, call),
                                   {.max_iterations = 1,
                                    .k = 2,
                                    .target_error = 10,
                                    .max_samples = 1024,
                                    .batch_rows = 4,
                                    .training = {.round_steps = steps}});
      return std::pair{f.trace, detail::take_activity(session.backend())};
    };
    const detail::GpuActivity few = train(3).second;
    const auto [trace, more] = train(8);
    EXPECT_EQ(more.graph_launches, few.graph_launches + 5);
    EXPECT_EQ(more.launches, few.launches);
    EXPECT_EQ(more.waits, few.waits);
    const auto [plain_trace, plain] = train(8, 0);
    EXPECT_EQ(plain.graph_launches, 0);
    EXPECT_EQ(trace, plain_trace);
    EXPECT_NE(trace.back(), trace.front());
  }
}

}  // namespace
}  // namespace cuelbo::test
