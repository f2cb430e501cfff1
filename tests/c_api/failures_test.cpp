#include <thread>

#include "c_api/boundary.hpp"
#include "c_api/shorthands.hpp"

namespace cuelbo::test::c {
namespace {

class CApiFailures : public testing::Test {
 protected:
  Owned<cuelbo_context> context = cpu();
  Owned<cuelbo_model> model = pima();
  Owned<cuelbo_approximation> q = copy_of(Approximation::mean_field(5));

  cuelbo_status estimate_with(const cuelbo_options* chosen) {
    return attempt(cuelbo_estimate, context, model, q, chosen);
  }
};

TEST_F(CApiFailures, NullsAreNamed) {
  EXPECT_THAT(attempt(cuelbo_estimate, nullptr, model, q, nullptr),
              refused("cuelbo_estimate: the context is null"));
  EXPECT_THAT(attempt(cuelbo_fit, context, nullptr, nullptr), refused("the model is null"));
  EXPECT_THAT(attempt(cuelbo_approximation_describe, nullptr),
              refused("the approximation is null"));
  EXPECT_THAT(cuelbo_estimate(context, model, q, nullptr, nullptr), refused("new handle is null"));
  EXPECT_THAT(cuelbo_options_set_integer(nullptr, "k", 1), refused("options handle is null"));
  EXPECT_THAT(cuelbo_options_set_text(options(), nullptr, "iw"), refused("the name is null"));
  EXPECT_THAT(cuelbo_options_set_numbers(options(), "start", nullptr, 2),
              refused("values is null"));
  EXPECT_THAT(cuelbo_options_set_allocator(options(), nullptr, nullptr, nullptr),
              refused("allocate function is null"));
  EXPECT_THAT(cuelbo_table_add_numbers(nullptr, "x", nullptr, 0), refused("the table is null"));
  EXPECT_THAT(cuelbo_fit_save(nullptr, "fit.json"), refused("the result is null"));
  EXPECT_THAT(cuelbo_estimator_enqueue(nullptr, q, nullptr, nullptr, 0),
              refused("the estimator is null"));
  EXPECT_THAT(attempt<cuelbo_model>(cuelbo_model_from_callback, nullptr, nullptr, 1, nullptr),
              refused("the callback is null"));
  cuelbo_model* const models[]{model, nullptr};
  EXPECT_THAT(attempt(cuelbo_compare, context, models, 2, nullptr), refused("models[1] is null"));
}

TEST_F(CApiFailures, AFailureLeavesNullHandles) {
  const auto table = make<cuelbo_table>(cuelbo_table_read, data_file("pima.csv").c_str());
  cuelbo_model* made[]{model, model};
  const char* calls[]{kPimaSmall, "logistic(type ~ absent)"};
  EXPECT_THAT(cuelbo_models_from_calls(table, calls, 2, nullptr, made), refused("absent"));
  EXPECT_THAT(made, testing::Each(nullptr));
  cuelbo_table* missing = table;
  EXPECT_THAT(cuelbo_table_read(data_file("absent.csv").c_str(), &missing), refused("absent.csv"));
  EXPECT_EQ(missing, nullptr);
}

TEST_F(CApiFailures, Options) {
  EXPECT_THAT(estimate_with(options({{"sample", "8"}})),
              refused("no option 'sample'; the options are"));
  EXPECT_THAT(estimate_with(options({{"family", "flow"}})), refused("no option 'family'"));
  EXPECT_THAT(estimate_with(options({{"gradient", "best"}})),
              refused("choose from 'none', 'reparam'"));
  EXPECT_THAT(estimate_with(options({{"samples", "8x"}})), refused("whole number"));
  EXPECT_THAT(estimate_with(options({{"seed", "-1"}})), refused("of 0 or more"));
  EXPECT_THAT(estimate_with(options({{"scrambles", "4294967298"}})),
              refused("scrambles: 4294967298 is out of range"));
  EXPECT_THAT(estimate_with(options({{"split", "2"}})), refused("split: '2' is not true or false"));
  EXPECT_THAT(estimate_with(options({{"alpha", "0.5"}})), refused("does not apply to the elbo"));
  EXPECT_THAT(estimate_with(options({{"k", "0"}})), refused("k must be"));
  const auto chosen = options();
  succeed(cuelbo_options_set_number(chosen, "samples", 100.5));
  EXPECT_THAT(estimate_with(chosen), refused("samples: 100.5 is not a whole number"));
  succeed(cuelbo_options_set_approximation(chosen, "samples", q));
  EXPECT_THAT(estimate_with(chosen), refused("samples: this value is not a whole number"));
  succeed(cuelbo_options_set_number(chosen, "samples", 1e3));
  EXPECT_EQ(estimate_with(chosen), CUELBO_OK);
  const double y[]{1, 2};
  EXPECT_THAT(attempt<cuelbo_model>(cuelbo_model_from_arrays, "normal", nullptr, y, 2, 0, nullptr),
              refused("no likelihood 'normal'"));
}

TEST_F(CApiFailures, KeysAndIndices) {
  const auto result = run(cuelbo_estimate, context, model, q, options({{"samples", "64"}}));
  double value = 0;
  const char* words = nullptr;
  EXPECT_THAT(cuelbo_result_number(result, "elbo", &value),
              refused("bound, parts, curve, gradient"));
  EXPECT_THAT(cuelbo_result_number(result, "bound", &value), refused("value, se"));
  EXPECT_THAT(cuelbo_result_number(result, "bound.se.x", &value), refused("ends before 'x'"));
  EXPECT_THAT(cuelbo_result_number(result, "gradient", &value), refused("10 numbers, not one"));
  EXPECT_THAT(cuelbo_result_number(result, "bound.name", &value), refused("holds text"));
  EXPECT_THAT(cuelbo_result_text(result, "bound.se", 0, &words), refused("holds numbers"));
  EXPECT_THAT(cuelbo_result_text(result, "bound.name", 1, &words),
              refused("index 1 is out of range"));
  EXPECT_THAT(cuelbo_fit_posterior(result, "glu", &value, &value), refused("not a fit"));
}

TEST_F(CApiFailures, AnArrayThatIsTooSmallIsLeftAlone) {
  const auto result = run(cuelbo_estimate, context, model, q, options({{"samples", "64"}}));
  const std::vector<double> points(10);
  std::vector<double> out(9, 7);
  const auto too_small = refused("room for 9 numbers, but needs 10");
  EXPECT_THAT(cuelbo_result_numbers(result, "gradient", out.data(), 9), too_small);
  EXPECT_THAT(cuelbo_approximation_parameters(q, out.data(), 9), too_small);
  EXPECT_THAT(cuelbo_approximation_draw(q, 2, 0, out.data(), 9), too_small);
  EXPECT_THAT(cuelbo_model_constrain(model, points.data(), 2, out.data(), 9), too_small);
  EXPECT_THAT(cuelbo_approximation_log_density(q, points.data(), 2, out.data(), 1),
              refused("needs 2"));
  EXPECT_THAT(cuelbo_approximation_draw(q, static_cast<size_t>(-1), 0, out.data(), 9),
              refused("cannot have"));
  EXPECT_THAT(out, testing::Each(7));
}

TEST_F(CApiFailures, EachThreadHasItsOwnMessage) {
  EXPECT_THAT(cuelbo_detail_refuse("mine"), refused("mine"));
  std::thread([] {
    EXPECT_STREQ(cuelbo_last_error(), "");
    EXPECT_THAT(cuelbo_detail_refuse("theirs"), refused("theirs"));
  }).join();
  EXPECT_STREQ(cuelbo_last_error(), "cuelbo: mine");
}

}  // namespace
}  // namespace cuelbo::test::c
