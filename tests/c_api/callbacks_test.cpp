// The caller's own functions: densities, progress and allocators.
#include <climits>
#include <cmath>
#include <cstdlib>
#include <map>
#include <numbers>

#include "c_api/shorthands.hpp"

namespace cuelbo::test::c {
namespace {

/// Independent N(1, 1) unknowns, so the log evidence is 0.
struct Density {
  double gradient_factor = 1;
  int failing_call = 0;  ///< Counted from 1.
  int code = 0;
  int calls = 0;
  bool asked_for_gradient = false;

  static int evaluate(const cuelbo_draws* draws, void* user) {
    Density& self = *static_cast<Density*>(user);
    if (++self.calls == self.failing_call) return self.code;
    self.asked_for_gradient |= draws->gradient != nullptr;
    for (size_t s = 0; s < draws->count; ++s) {
      draws->log_density[s] = 0;
      for (size_t i = s * draws->dim; i < (s + 1) * draws->dim; ++i) {
        const double deviation = draws->z[i] - 1;
        draws->log_density[s] -= (deviation * deviation + std::log(2 * std::numbers::pi)) / 2;
        if (draws->gradient != nullptr) draws->gradient[i] = -self.gradient_factor * deviation;
      }
    }
    return 0;
  }
};

class CApiCallbacks : public testing::Test {
 protected:
  Density density;
  Owned<cuelbo_context> context = cpu();
  Owned<cuelbo_model> model = model_with(options({{"names", "a,b"}}));
  Owned<cuelbo_approximation> q = copy_of(Approximation::mean_field(2));

  Owned<cuelbo_model> model_with(const cuelbo_options* chosen) {
    return make<cuelbo_model>(cuelbo_model_from_callback, Density::evaluate, &density, 2, chosen);
  }
};

TEST_F(CApiCallbacks, GiveTheBitsOfACppCallback) {
  const auto result = run(cuelbo_estimate, context, model, q, nullptr);
  EXPECT_NEAR(number(result, "bound.value"), -1, 5 * number(result, "bound.se"));
  const auto forward = [&](const Draws& d) {
    const cuelbo_draws draws{d.count, d.dim, d.z, d.log_density, d.gradient, d.stream, d.sets};
    Density::evaluate(&draws, &density);
  };
  Context cpp({.device = Device::cpu});
  const Estimate expected =
      estimate(cpp, make_callback_model({forward, {"a", "b"}}), Approximation::mean_field(2));
  EXPECT_EQ(number(result, "bound.value"), expected.value);
  EXPECT_EQ(numbers(result, "gradient"), expected.gradient);
}

TEST_F(CApiCallbacks, WithoutAGradientAreNeverAskedForOne) {
  const auto plain = model_with(options({{"has-gradient", "false"}}));
  EXPECT_THAT(attempt(cuelbo_estimate, context, plain, q, nullptr), refused("gradient"));
  const auto result = run(cuelbo_estimate, context, plain, q, options({{"gradient", "rloo"}}));
  EXPECT_NEAR(number(result, "bound.value"), -1, 5 * number(result, "bound.se"));
  EXPECT_EQ(numbers(result, "gradient").size(), 4U);
  EXPECT_FALSE(density.asked_for_gradient);
}

TEST_F(CApiCallbacks, TheCheckerNamesAWrongCoordinate) {
  const double z[]{1, 3};
  EXPECT_EQ(number(run(cuelbo_check_gradient, context, model, z, 2, nullptr), "passed"), 1);
  density.gradient_factor = 1.01;
  const auto check = run(cuelbo_check_gradient, context, model, z, 2, nullptr);
  EXPECT_EQ(number(check, "passed"), 0);
  EXPECT_THAT(numbers(check, "faults"), testing::ElementsAre(1));
  EXPECT_THAT(text(check, "message"), testing::HasSubstr("in b is -2.02"));
  EXPECT_EQ(
      number(run(cuelbo_check_gradient, context, model, z, 2, options({{"tolerance", "0.1"}})),
             "passed"),
      1);
}

TEST_F(CApiCallbacks, ACodeReachesTheCallerFromEveryFunctionAndStage) {
  const double z[]{0, 0};
  cuelbo_model* const models[]{model, model};
  const auto brief = options({{"max-samples", "1024"}});
  const std::vector<std::function<cuelbo_status()>> calls{
      [&] { return attempt(cuelbo_estimate, context, model, q, nullptr); },
      [&] { return attempt(cuelbo_check_gradient, context, model, z, 2, nullptr); },
      [&] { return attempt(cuelbo_fit, context, model, brief); },
      [&] { return attempt(cuelbo_compare, context, models, 2, brief); },
      [&] {
        return attempt(cuelbo_variance, context, model, q,
                       options({{"samples", "64"}, {"repeats", "8"}, {"k", "1"}}));
      },
      [&] {
        return attempt<cuelbo_estimator>(cuelbo_estimator_create, context, model, q, nullptr);
      }};
  for (const auto& call : calls) {
    density = {};
    succeed(call());
    const int total = density.calls;
    for (const auto& [failing_call, code] :
         {std::pair{1, INT_MIN}, {(total + 1) / 2, CUELBO_CANCELLED}, {total, INT_MAX}}) {
      density = {.failing_call = failing_call, .code = code};
      EXPECT_EQ(call(), CUELBO_CALLBACK_FAILED);
      EXPECT_EQ(cuelbo_last_callback_code(), code);
      EXPECT_THAT(cuelbo_last_error(), testing::EndsWith("returned " + std::to_string(code)));
      EXPECT_EQ(density.calls, failing_call);
    }
  }
  EXPECT_THAT(attempt(cuelbo_fit, context, nullptr, nullptr), refused("null"));
  EXPECT_EQ(cuelbo_last_callback_code(), 0);
}

TEST_F(CApiCallbacks, AnExceptionBecomesAStatus) {
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass): a caller's code can throw anything.
  const auto evaluate = [](const cuelbo_draws*, void*) -> int { throw 42; };
  const auto throwing =
      make<cuelbo_model>(cuelbo_model_from_callback, evaluate, nullptr, 2, nullptr);
  EXPECT_EQ(attempt(cuelbo_estimate, context, throwing, q, nullptr), CUELBO_ERROR);
  EXPECT_THAT(cuelbo_last_error(), testing::HasSubstr("unknown type"));
}

TEST_F(CApiCallbacks, OptionsAreChecked) {
  const auto make_with = [&](size_t dim, const Settings& settings) {
    return attempt<cuelbo_model>(cuelbo_model_from_callback, Density::evaluate, &density, dim,
                                 options(settings));
  };
  EXPECT_THAT(make_with(0, {}), refused("dim must be"));
  EXPECT_THAT(make_with(3, {{"names", "a,b"}}), refused("2 names for 3 unknowns"));
  EXPECT_THAT(make_with(2, {{"memory", "gpu"}}), refused("'host', 'device'"));
  EXPECT_THAT(make_with(2, {{"discrete", "1"}}), refused("need 'observations'"));
  EXPECT_THAT(
      attempt(cuelbo_estimate, context, model_with(options({{"memory", "device"}})), q, nullptr),
      refused("needs a CUDA context"));

  const auto observing = [&](double value) {
    const auto chosen = options();
    succeed(cuelbo_options_set_numbers(chosen, "observations", &value, 1));
    return model_with(chosen);
  };
  const auto one = observing(1);
  const auto other = observing(2);
  cuelbo_model* const models[]{one, other};
  EXPECT_THAT(attempt(cuelbo_compare, context, models, 2, nullptr), refused("observations differ"));
}

TEST_F(CApiCallbacks, ProgressCancelsAndTheContextStaysUsable) {
  struct Watcher {
    int reports_left = 3;
    std::string task;
  } watcher;
  const auto report = [](const char* task, int64_t, int64_t, void* user) {
    Watcher& self = *static_cast<Watcher*>(user);
    self.task = task;
    return --self.reports_left == 0 ? -7 : 0;
  };
  const auto chosen = options({{"device", "cpu"}});
  succeed(cuelbo_options_set_progress(chosen, report, &watcher));
  const auto watched = make<cuelbo_context>(cuelbo_context_create, chosen);
  EXPECT_EQ(attempt(cuelbo_fit, watched, model, nullptr), CUELBO_CANCELLED);
  EXPECT_EQ(cuelbo_last_callback_code(), -7);
  EXPECT_EQ(watcher.reports_left, 0);
  EXPECT_NE(watcher.task, "");
  EXPECT_EQ(json(run(cuelbo_estimate, watched, model, q, nullptr)),
            json(run(cuelbo_estimate, context, model, q, nullptr)));
}

TEST_F(CApiCallbacks, AnAllocatorGetsBackAllThatItGave) {
  struct Pool {
    bool exhausted = true;
    std::map<void*, size_t> blocks;
  } pool;
  const auto allocate = [](size_t bytes, void* user) -> void* {
    Pool& self = *static_cast<Pool*>(user);
    if (self.exhausted) return nullptr;
    void* memory = std::aligned_alloc(64, (bytes + 63) / 64 * 64);
    self.blocks[memory] = bytes;
    return memory;
  };
  const auto release = [](void* memory, size_t bytes, void* user) {
    Pool& self = *static_cast<Pool*>(user);
    EXPECT_EQ(self.blocks[memory], bytes);
    self.blocks.erase(memory);
    std::free(memory);
  };
  const auto chosen = options({{"device", "cpu"}});
  succeed(cuelbo_options_set_allocator(chosen, allocate, release, &pool));
  auto pooled = make<cuelbo_context>(cuelbo_context_create, chosen);
  EXPECT_EQ(attempt(cuelbo_estimate, pooled, model, q, nullptr), CUELBO_ERROR);
  pool.exhausted = false;
  EXPECT_EQ(attempt(cuelbo_estimate, pooled, model, q, nullptr), CUELBO_OK);
  EXPECT_FALSE(pool.blocks.empty());
  pooled.destroy();
  EXPECT_TRUE(pool.blocks.empty());
}

}  // namespace
}  // namespace cuelbo::test::c
