#include <gmock/gmock.h>

#include <barrier>
#include <fstream>
#include <future>

#include "schema/result_json.hpp"
#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/problems.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

/// Runs `work` as each rank of a cluster of threads, and returns its results or error messages.
std::vector<std::string> on_ranks(int size,
                                  const std::function<std::string(const Cluster&)>& work) {
  std::vector<std::string> shared(static_cast<std::size_t>(size));
  std::barrier meeting(size);
  std::vector<std::future<std::string>> ranks;
  ranks.reserve(shared.size());
  for (int rank = 0; rank < size; ++rank) {
    ranks.push_back(std::async(std::launch::async, [&, rank] {
      try {
        return work({rank, size, [&](const std::string& own) {
                       shared[static_cast<std::size_t>(rank)] = own;
                       meeting.arrive_and_wait();
                       std::vector<std::string> all = shared;
                       meeting.arrive_and_wait();
                       return all;
                     }});
      } catch (const Error& error) {
        return std::string(error.what());
      }
    }));
  }
  std::vector<std::string> results(ranks.size());
  std::ranges::transform(ranks, results.begin(), [](auto& rank) { return rank.get(); });
  return results;
}

class SharedSweep : public testing::Test {
 protected:
  [[nodiscard]] std::string table_from(const ContextOptions& context_options,
                                       const SweepOptions& options) const {
    Context context(context_options);
    return json::describe(sweep_subsets(context, pima_, subsets_, options)).dump();
  }
  [[nodiscard]] std::string checkpoint_bytes() const {
    std::ostringstream text;
    text << std::ifstream(checkpoint_).rdbuf();
    return text.str();
  }

  Table pima_ = read_table(data_file("pima.csv"));
  Subsets subsets_{"logistic(type ~ . - age)"};
  TempDir folder_;
  std::filesystem::path checkpoint_ = folder_.path() / "checkpoint";
  ContextOptions cpu_{Device::cpu};
};

TEST_F(SharedSweep, OneSeedGivesOneAnswerHoweverItIsShared) {
  const std::string truth = table_from({.device = Device::cpu, .threads = 1}, {});
  for (int repeat = 0; repeat < 20; ++repeat)
    EXPECT_EQ(table_from({.device = Device::cpu, .threads = repeat % 2 == 0 ? 2 : 5}, {}), truth);
  EXPECT_NE(table_from(cpu_, {.seed = 1}), truth);
  EXPECT_THAT(on_ranks(3,
                       [&](const Cluster& cluster) {
                         Context second(cpu_);
                         return table_from(cpu_,
                                           {.sharing = {cluster.rank == 1 ? std::vector{&second}
                                                                          : std::vector<Context*>(),
                                                        cluster}});
                       }),
              testing::Each(truth));
}

TEST_F(SharedSweep, TroubleOnOneRankStopsAll) {
  EXPECT_THAT(on_ranks(2,
                       [&](const Cluster& cluster) {
                         return table_from(cpu_, {.seed = static_cast<std::uint64_t>(cluster.rank),
                                                  .sharing = {{}, cluster}});
                       }),
              testing::Each(testing::HasSubstr("has other data, options")));
  EXPECT_THAT(on_ranks(3,
                       [&](const Cluster& cluster) {
                         return table_from(
                             {.device = Device::cpu,
                              .progress = [&](const Progress&) { return cluster.rank != 2; }},
                             {.sharing = {{}, cluster}});
                       }),
              testing::Each(testing::HasSubstr("cancelled while screening")));
}

TEST_F(SharedSweep, ResumesFromAnyPointToTheSameTable) {
  for (const std::int64_t search : {0, 40}) {
    subsets_.search = search;
    const std::string truth = table_from(cpu_, {});
    bool finished = false;
    int stops = 0;
    for (int allowed = 0; !finished; ++allowed) {
      std::filesystem::remove(checkpoint_);
      int calls = 0;
      try {
        static_cast<void>(table_from(
            {.device = Device::cpu, .progress = [&](const Progress&) { return calls++ < allowed; }},
            {.checkpoint = checkpoint_}));
        finished = true;
      } catch (const Cancelled&) {
        ++stops;
      }
      Context context(cpu_);
      const Sweep resumed = sweep_subsets(context, pima_, subsets_, {.checkpoint = checkpoint_});
      EXPECT_GT(resumed.resumed, 0);
      EXPECT_EQ(json::describe(resumed).dump(), truth);
    }
    EXPECT_GT(stops, 2);
  }
}

TEST_F(SharedSweep, AnotherJobsCheckpointIsRefusedAndLeftAlone) {
  static_cast<void>(table_from(cpu_, {.checkpoint = checkpoint_}));
  const std::string saved = checkpoint_bytes();
  const auto expect_refusal = [&](const ContextOptions& context, std::uint64_t seed,
                                  const std::string& reason) {
    const std::string before = checkpoint_bytes();
    EXPECT_THAT(
        error_from([&] { return table_from(context, {.seed = seed, .checkpoint = checkpoint_}); }),
        testing::HasSubstr(reason));
    EXPECT_EQ(checkpoint_bytes(), before);
  };
  expect_refusal(cpu_, 1, "it is of other data");
  expect_refusal({Device::cpu, Precision::f32}, 0, "it is of other data");
  const auto changed = [&](std::size_t at, char to) {
    return saved.substr(0, at) + to + saved.substr(at + 1);
  };
  for (const auto& [text, reason] :
       {std::pair{saved.substr(0, saved.size() - 1), "damaged"},
        {changed(saved.size() - 3, static_cast<char>(~saved[saved.size() - 3])), "damaged"},
        {changed(saved.find("\"version\":") + 10, '9'), "format version 9"},
        {"a,b\n1,2\n", "not a checkpoint"},
        {"", "not a checkpoint"}}) {
    folder_.write("checkpoint", text);
    expect_refusal(cpu_, 0, reason);
  }
  folder_.write("checkpoint", saved);
  pima_.add_numbers("more", Values(532));
  subsets_.call = "logistic(type ~ . - age - more)";
  expect_refusal(cpu_, 0, "it is of other data");
}

TEST(SharedEstimate, IsTheSameEstimateOnAnyNumberOfRanks) {
  const Model model = random_regression({Likelihood::poisson}, 5, 2).model();
  const Approximation q = random_approximation(Family::mixture, 2);
  for (const EstimateOptions& options :
       {EstimateOptions{.samples = 350'001},
        {Bound::importance_weighted(7), Gradient::dreg, 280'000, 1, Sampling::antithetic},
        {Bound::beta_weighted(2), Gradient::rloo, 1 << 18, 2, Sampling::rqmc}}) {
    Context alone({Device::cpu});
    const Estimate truth = estimate(alone, model, q, options);
    const Estimate shared = estimate_shared(alone, model, q, options, {});
    EXPECT_EQ(shared.samples, truth.samples);
    EXPECT_NEAR(shared.value, truth.value, 1e-11);
    EXPECT_NEAR(shared.standard_error, truth.standard_error, 1e-11);
    EXPECT_THAT(shared.gradient, testing::Pointwise(testing::DoubleNear(1e-10), truth.gradient));
    EXPECT_THAT(on_ranks(3,
                         [&](const Cluster& cluster) {
                           Context context({.device = Device::cpu, .threads = 1});
                           return json::describe(
                                      options.bound,
                                      estimate_shared(context, model, q, options, {{}, cluster}))
                               .dump();
                         }),
                testing::Each(json::describe(options.bound, shared).dump()));
  }
}

}  // namespace
}  // namespace cuelbo::test
