#include <array>

#include "c_api/shorthands.hpp"

namespace cuelbo::test::c {
namespace {

std::vector<double> evidences_of(const Sweep& sweep) {
  std::vector<double> values;
  values.reserve(sweep.models.size());
  for (const SweptModel& own : sweep.models) values.push_back(own.log_evidence.value);
  return values;
}

TEST(CApiDataSets, ASeriesGivesTheBitsOfCppAndSaysWhyModelsFail) {
  static constexpr std::array kCalls{"logistic(type ~ glu)", "gaussian(glu ~ bmi)",
                                     "gaussian(gul ~ bmi)"};
  const Table table = read_table(data_file("pima.csv"));
  Context context({Device::cpu});
  const auto in_cpp = [&](std::size_t i) { return make_model(table, kCalls.at(i)); };
  const Sweep expected = sweep_each(context, {5, in_cpp});

  const auto c_table = pima_table();
  const auto build = +[](size_t index, cuelbo_model** model, void* user) {
    if (index >= kCalls.size()) return index == 3 ? 8 : 0;
    return cuelbo_model_from_call(static_cast<cuelbo_table*>(user), kCalls.at(index), nullptr,
                                  model);
  };
  const std::array names{"a", "b", "c", "d", "e"};
  const auto swept =
      run(cuelbo_sweep_each, cpu(), build, c_table, names.data(), names.size(), nullptr);
  EXPECT_EQ(numbers(swept, "models.log_evidence.value"), evidences_of(expected));
  EXPECT_EQ(text(swept, "models.group", 1), "b");
  EXPECT_THAT(text(swept, "troubled.failure", 0), testing::HasSubstr("'gul'"));
  EXPECT_EQ(text(swept, "troubled.failure", 1), "the build function returned 8");
  EXPECT_EQ(text(swept, "troubled.failure", 2), "the build function gave no model");

  EXPECT_THAT(attempt(cuelbo_sweep_each, cpu(), nullptr, nullptr, nullptr, 1, nullptr),
              refused("the build function is null"));
  EXPECT_THAT(attempt(cuelbo_sweep_each, cpu(), build, c_table, nullptr, SIZE_MAX, nullptr),
              refused("the number of models"));
}

TEST(CApiDataSets, OneCallbackGivesTheBitsOfCpp) {
  static constexpr auto kEvaluate = [](const auto& draws) {
    for (std::size_t i = 0; i < draws.count; ++i) {
      const auto set = static_cast<double>(draws.sets[i]);
      draws.log_density[i] = set - (draws.z[i] - set) * (draws.z[i] - set) / 2;
      if (draws.gradient != nullptr) draws.gradient[i] = set - draws.z[i];
    }
  };
  const std::vector seen{1.0, 2.0};
  Context context({Device::cpu});
  const Sweep expected =
      sweep(context, make_callback_models({.evaluate = kEvaluate, .names = {"z1"}, .name = "m"},
                                          {{}, {"own", observations_of("y", seen, false), {30}}}));

  const auto evaluate = +[](const cuelbo_draws* draws, void*) {
    kEvaluate(*draws);
    return 0;
  };
  const auto own = options({{"name", "own"}, {"observations", "1,2"}, {"start", "30"}});
  const std::array<cuelbo_options*, 2> sets{nullptr, own};
  std::array<cuelbo_model*, 2> models{};
  const auto create = [&](cuelbo_options* const* described, size_t count) {
    return cuelbo_models_from_callback(evaluate, nullptr, 1, options({{"name", "m"}}), described,
                                       count, models.data());
  };
  succeed(create(sets.data(), 2));
  const std::array owners{Owned(models[0]), Owned(models[1])};
  const auto swept = run(cuelbo_sweep_models, cpu(), models.data(), models.size(), nullptr);
  EXPECT_EQ(numbers(swept, "models.log_evidence.value"), evidences_of(expected));
  EXPECT_EQ(text(swept, "models.model", 0), "m[1]");
  EXPECT_EQ(text(swept, "models.model", 1), "own");
  EXPECT_EQ(number(run(cuelbo_model_describe, models[1]), "rows"), 2);

  succeed(cuelbo_options_set_text(own, "start", "1,2"));
  EXPECT_THAT(create(sets.data(), 2), refused("a start of 2 values"));
  succeed(cuelbo_options_set_text(own, "has-gradient", "0"));
  EXPECT_THAT(create(sets.data(), 2), refused("data set 2 of 2: a data set takes only"));
  EXPECT_THAT(models, testing::Each(nullptr));
  EXPECT_THAT(create(nullptr, 0), refused("no data sets"));
}

}  // namespace
}  // namespace cuelbo::test::c
