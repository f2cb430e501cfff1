#include <gmock/gmock.h>

#include <fstream>
#include <set>

#include "schema/result_json.hpp"
#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/problems.hpp"
#include "support/temp_dir.hpp"
#include "support/thread_cluster.hpp"
#include "support/user_models.hpp"

namespace cuelbo::test {
namespace {

std::string bytes_in(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

class SharedSweep : public testing::Test {
 protected:
  [[nodiscard]] std::string table_from(const ContextOptions& context_options,
                                       const SweepOptions& options) const {
    Context context(context_options);
    return json::describe(sweep_subsets(context, pima_, subsets_, options)).dump();
  }

  /// Returns the result on one rank, having checked that other numbers give it and its CSV file.
  Sweep same_on_any_ranks(const std::function<Sweep(Context&, const SweepOptions&)>& sweep,
                          SweepOptions options = {},
                          const std::vector<int>& sizes = {2, 3, 5}) const {
    options.csv = csv_;
    Context alone(one_core_);
    Sweep truth = sweep(alone, options);
    const std::string csv = bytes_in(csv_);
    for (const int size : sizes) {
      std::filesystem::remove(csv_);
      const auto as_rank = [&](const Cluster& cluster) {
        Context context(one_core_);
        Context second(one_core_);
        SweepOptions own = options;
        own.sharing.cluster = cluster;
        if (cluster.rank == 2) own.sharing.contexts = {&second};
        return json::describe(sweep(context, own)).dump();
      };
      EXPECT_THAT(on_ranks(size, as_rank), testing::Each(json::describe(truth).dump())) << size;
      EXPECT_TRUE(bytes_in(csv_) == csv) << size;
    }
    return truth;
  }
  static auto subsets_of(const Table& table, const Subsets& subsets) {
    return [&table, subsets](Context& context, const SweepOptions& options) {
      return sweep_subsets(context, table, subsets, options);
    };
  }
  static auto calls_on(const Table& table, const std::vector<std::string>& calls) {
    return [&table, calls](Context& context, const SweepOptions& options) {
      return sweep_calls(context, table, calls, options);
    };
  }

  Table pima_ = read_table(data_file("pima.csv"));
  Table crime_ = read_table(data_file("uscrime.csv"));
  Subsets subsets_{"logistic(type ~ . - age)"};
  TempDir folder_;
  std::filesystem::path checkpoint_ = folder_.path() / "checkpoint";
  std::filesystem::path csv_ = folder_.path() / "csv";
  ContextOptions cpu_{Device::cpu};
  ContextOptions one_core_{.device = Device::cpu, .threads = 1};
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

TEST_F(SharedSweep, SubsetsAndSearchesAreTheSameOnAnyRanks) {
  const Subsets grid{.call = "gaussian(bmi ~ glu * age * ped + bp + skin)",
                     .force = {"bp"},
                     .max_terms = 6,
                     .prior_scales = {3, 30}};
  // More are reported than any rank has.
  const Sweep listed = same_on_any_ranks(subsets_of(pima_, grid), {.top = 50});
  EXPECT_EQ(listed.evaluated, 2 * (17 + 14));
  EXPECT_FALSE(listed.coefficients.empty());
  EXPECT_THAT(listed.warnings, testing::Contains(testing::HasSubstr("conflict")));
  EXPECT_TRUE(
      same_on_any_ranks(subsets_of(crime_, {.call = "gaussian(y ~ ., prior=g)", .search = 400}))
          .search);
}

TEST_F(SharedSweep, ALongTableIsInOrderOnAnyRanks) {
  const Subsets many{.call = "gaussian(y ~ ., prior=g)", .max_terms = 5};
  EXPECT_EQ(same_on_any_ranks(subsets_of(crime_, many), {}, {3}).evaluated, 4944);
  const std::string csv = bytes_in(csv_);
  EXPECT_EQ(std::ranges::count(csv, '\n'), 1 + 4944);
  EXPECT_THAT(csv, testing::HasSubstr("\n4944,"));
}

TEST_F(SharedSweep, TiesAndFailuresAreTheSameOnAnyRanks) {
  std::vector<std::string> calls;
  for (int i = 0; i < 110; ++i) {
    calls.push_back("gaussian(y ~ absent" + std::to_string(i) + ")");
    if (i % 10 == 0)
      calls.emplace_back(i % 20 == 0 ? "gaussian(y ~ Po2 + Ed)" : "gaussian(y ~ Ed + Po1)");
  }
  const Sweep s = same_on_any_ranks(calls_on(crime_, calls), {.top = 5});
  EXPECT_EQ(s.failed, 110);
  ASSERT_EQ(s.troubled.size(), 100);
  EXPECT_EQ(s.troubled.back().rank, 11 + 100);
  EXPECT_EQ(s.troubled.back().call, "gaussian(y ~ absent99)");
  EXPECT_EQ(s.models.front().log_evidence.value, s.models.back().log_evidence.value);
  EXPECT_THAT(s.coefficients, testing::SizeIs(4));
}

TEST_F(SharedSweep, FullFitsAndUnrankedModelsAreTheSameOnMoreRanksThanModels) {
  const Sweep fitted =
      same_on_any_ranks(calls_on(crime_, {"student(y ~ Ed)", "gaussian(y ~ Ed)", "student(y ~ 1)"}),
                        {.target_error = 0.05});
  EXPECT_GT(fitted.models.back().log_evidence.samples, 0);
  EXPECT_FALSE(
      same_on_any_ranks(calls_on(crime_, {"gaussian(y ~ Ed)", "gaussian(Po1 ~ Ed)"})).ranked);
  const Sweep groups = same_on_any_ranks([&](Context& context, const SweepOptions& options) {
    return sweep_repeats(context, crime_, {.call = "gaussian(y ~ Ed)", .by = "So"}, options);
  });
  EXPECT_EQ(groups.models.at(1).group, "1");
}

TEST_F(SharedSweep, SlowModelsAreSharedEvenly) {
  const Model quick = make_model(crime_, "gaussian(y ~ Ed)");
  // Wherever the three fall in the list, each rank fits one.
  for (const std::size_t step : {2U, 3U, 4U}) {
    const auto count_fitted = [&](const Cluster& cluster) {
      std::set<std::size_t> fitted;
      std::vector<Model> models(12, quick);
      for (std::size_t i = 0; i < 3; ++i) {
        const auto density = [&fitted, i](const Values& z) {
          fitted.insert(i);
          return Density{-z[0] * z[0], {-2 * z[0]}};
        };
        models[i * step] = make_callback_model(callback_of(density, 1));
      }
      Context context(one_core_);
      EXPECT_EQ(sweep(context, models, {.target_error = 0.05, .sharing = {{}, cluster}}).failed, 0);
      return std::to_string(fitted.size());
    };
    EXPECT_THAT(on_ranks(3, count_fitted), testing::Each("1")) << step;
  }
}

TEST_F(SharedSweep, ResumesOnAnotherNumberOfRanks) {
  const std::string truth = table_from(cpu_, {});
  const auto stop_early = [&](const Cluster& cluster) {
    ContextOptions stopping = one_core_;
    stopping.progress = [](const Progress&) { return false; };
    return table_from(stopping, {.checkpoint = checkpoint_, .sharing = {{}, cluster}});
  };
  EXPECT_THAT(on_ranks(2, stop_early), testing::Each(testing::HasSubstr("cancelled")));
  // One wave of 16 for each rank, and then all.
  for (const auto& [size, saved] : {std::pair{3, 32}, {5, 64}}) {
    const auto resume = [&, expected = saved](const Cluster& cluster) {
      Context context(one_core_);
      const Sweep s = sweep_subsets(context, pima_, subsets_,
                                    {.checkpoint = checkpoint_, .sharing = {{}, cluster}});
      EXPECT_EQ(s.resumed, expected);
      return json::describe(s).dump();
    };
    EXPECT_THAT(on_ranks(size, resume), testing::Each(truth));
  }
}

TEST_F(SharedSweep, TrafficDoesNotGrowWithTheModels) {
  const auto bytes_received = [&](int max_terms, std::int64_t models) {
    const auto count_bytes = [&](const Cluster& cluster) {
      std::size_t bytes = 0;
      Cluster counting = cluster;
      counting.all_gather = [&](const std::string& own) {
        std::vector<std::string> all = cluster.all_gather(own);
        for (const std::string& each : all) bytes += each.size();
        return all;
      };
      Context context(one_core_);
      const Subsets subsets{.call = "gaussian(y ~ ., prior=g)", .max_terms = max_terms};
      EXPECT_EQ(sweep_subsets(context, crime_, subsets, {.sharing = {{}, counting}}).evaluated,
                models);
      return std::to_string(bytes);
    };
    return std::stoll(on_ranks(3, count_bytes)[1]);
  };
  // Under a byte for each further model, whose record has 88.
  EXPECT_LT(bytes_received(7, 16384) - bytes_received(3, 576), 16384 - 576);
}

TEST_F(SharedSweep, TroubleOnOneRankStopsAll) {
  EXPECT_THAT(on_ranks(3,
                       [&](const Cluster& cluster) {
                         return table_from(cpu_, {.csv = folder_.path() / "absent" / "csv",
                                                  .sharing = {{}, cluster}});
                       }),
              testing::Each(testing::HasSubstr("cannot write")));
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
  const std::string saved = bytes_in(checkpoint_);
  const auto expect_refusal = [&](const ContextOptions& context, std::uint64_t seed,
                                  const std::string& reason) {
    const std::string before = bytes_in(checkpoint_);
    EXPECT_THAT(
        error_from([&] { return table_from(context, {.seed = seed, .checkpoint = checkpoint_}); }),
        testing::HasSubstr(reason));
    EXPECT_EQ(bytes_in(checkpoint_), before);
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
