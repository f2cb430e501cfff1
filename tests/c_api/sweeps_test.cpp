#include <barrier>
#include <cstring>
#include <future>

#include "c_api/shorthands.hpp"

namespace cuelbo::test::c {
namespace {

using testing::HasSubstr;

constexpr const char* kSwept = "logistic(type ~ glu + bmi + age)";

TEST(CApiSweeps, GiveTheBitsOfCppOnAnyCluster) {
  Context context({Device::cpu});
  std::vector<double> expected;
  for (const SweptModel& own :
       sweep_subsets(context, read_table(data_file("pima.csv")), {kSwept}).models)
    expected.push_back(own.log_evidence.value);

  // Threads stand for two processes.
  struct Rank {
    std::size_t number;
    std::array<const void*, 2>& sent;
    std::barrier<>& meeting;
  };
  std::array<const void*, 2> sent{};
  std::barrier<> meeting(2);
  const auto gather = [](const void* own, int bytes, void* all, void* user) {
    const Rank& rank = *static_cast<Rank*>(user);
    const auto size = static_cast<std::size_t>(bytes);
    rank.sent.at(rank.number) = own;
    rank.meeting.arrive_and_wait();
    for (std::size_t i = 0; i < 2; ++i)
      std::memcpy(static_cast<char*>(all) + i * size, rank.sent.at(i), size);
    rank.meeting.arrive_and_wait();
    return 0;
  };
  const auto as_rank = [&](int number) {
    Rank rank{static_cast<std::size_t>(number), sent, meeting};
    const auto shared = options();
    succeed(cuelbo_options_set_cluster(shared, number, 2, gather, &rank));
    EXPECT_EQ(attempt(cuelbo_fit, cpu(), pima(), shared), CUELBO_INPUT_ERROR);
    return numbers(run(cuelbo_sweep, cpu(), pima_table(), kSwept, shared),
                   "models.log_evidence.value");
  };
  auto other = std::async(std::launch::async, as_rank, 1);
  EXPECT_EQ(as_rank(0), expected);
  EXPECT_EQ(other.get(), expected);
  EXPECT_EQ(cuelbo_options_set_cluster(options(), 2, 2, gather, nullptr), CUELBO_INPUT_ERROR);
}

TEST(CApiSweeps, NameTheModelsThatFail) {
  const std::array<const char*, 2> calls{kSwept, "logistic(type ~ gul)"};
  EXPECT_EQ(
      number(run(cuelbo_sweep_calls, cpu(), pima_table(), calls.data(), calls.size(), nullptr),
             "failed"),
      1);
  const auto good = pima();
  const auto bad = make<cuelbo_model>(
      cuelbo_model_from_callback, +[](const cuelbo_draws*, void*) { return 3; }, nullptr,
      std::size_t{1}, nullptr);
  const std::array<cuelbo_model*, 2> models{good, bad};
  const auto swept = run(cuelbo_sweep_models, cpu(), models.data(), models.size(), nullptr);
  const char* reason = nullptr;
  succeed(cuelbo_result_text(swept, "troubled.failure", 0, &reason));
  EXPECT_THAT(reason, HasSubstr("returned a code"));
}

}  // namespace
}  // namespace cuelbo::test::c
