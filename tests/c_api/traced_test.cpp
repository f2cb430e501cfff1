#include <array>
#include <cmath>
#include <fstream>
#include <iterator>

#include "c_api/shorthands.hpp"

namespace cuelbo::test::c {
namespace {

class CApiTraced : public testing::Test {
 protected:
  Owned<cuelbo_builder> b = fresh();

  static Owned<cuelbo_builder> fresh() { return make<cuelbo_builder>(cuelbo_builder_create, "m"); }
  cuelbo_value* n(double number) { return cuelbo_number(b, number); }
  cuelbo_value* f(const char* name, std::initializer_list<cuelbo_value*> arguments) {
    return cuelbo_apply(b, name, arguments.begin(), arguments.size());
  }
  cuelbo_value* real(const char* name = "x") { return cuelbo_unknown(b, "real", name, 1); }

  /// The status of the build, after which there is a new builder.
  cuelbo_status outcome() {
    const cuelbo_status status = attempt<cuelbo_model>(cuelbo_builder_build, b);
    b = fresh();
    return status;
  }
  void expect_refusal(const cuelbo_value* made, const char* words) {
    EXPECT_EQ(made, nullptr) << words;
    EXPECT_THAT(outcome(), refused(words));
  }

  void expect_same_as(const traced::Builder& builder) {
    const auto made = make<cuelbo_model>(cuelbo_builder_build, b);
    b.destroy();
    const Model model = builder.build();
    const auto q = Approximation::mean_field(model.dim());
    Context context({Device::cpu});
    const Estimate expected = estimate(context, model, q, {.samples = 64});
    const auto result = run(cuelbo_estimate, cpu(), made, copy_of(q), options({{"samples", "64"}}));
    ASSERT_TRUE(std::isfinite(expected.value));
    EXPECT_EQ(number(result, "bound.value"), expected.value);
    EXPECT_EQ(numbers(result, "gradient"), expected.gradient);
    EXPECT_THAT(json(run(cuelbo_model_describe, made)),
                testing::HasSubstr(model.reported().back()));
  }
};

TEST_F(CApiTraced, EveryKindOfUnknownAndListGivesTheBitsOfCpp) {
  using namespace traced;
  const Table table = read_table(data_file("pima.csv"));
  const std::vector start{0.5, 2.0};
  Builder m("m");
  const Value mu = m.real("mu", 2);
  const Value sd = m.positive("sd", 2);
  const Value p = m.interval("p", 0.25, 0.5);
  const Value w = m.simplex("w", 2);
  const Value o = m.ordered("o", 2);
  const Value root = m.correlation_root("root", 2);
  const Value shift = m.tuned("shift", {-1});
  const Value scale = m.tuned_positive("scale", start);
  const Value ped = column(table, "ped");
  const Value type = column(table, "type");
  m.prior(mu, student_t(4, shift, scale));
  m.prior(sd, truncated(normal(1, 2), 0));
  m.prior(-square(p));
  m.prior(w, dirichlet(data("c", start)));
  m.prior(o, mixture(w, {normal(0, 1), cauchy(1, 2)}));
  m.prior(root, lkj(2));
  m.observe(join({ped, type}), multivariate_normal({mu[0], o[type]}, root, sd));
  m.observe(ped, mixture({p, 1 - p}, {exponential(1), weibull(2, sd[1])}));
  m.observe(min(ped, 1), censored(normal(product({ped, type}, mu), 1), -kNoLimit, 1));
  m.observe(type, likelihood(Likelihood::negbin, p, {sd[0]}));
  m.observe(type, likelihood(Likelihood::logistic, p, {}, 3));
  m.observe(type, bernoulli(p).log_density(type), true);
  m.report("derived", mu / sd);

  const auto c_table = pima_table();
  const double minus_one = -1;
  auto* c_mu = cuelbo_unknown(b, "real", "mu", 2);
  auto* c_sd = cuelbo_unknown(b, "positive", "sd", 2);
  auto* c_p = cuelbo_interval(b, "p", 0.25, 0.5, 1);
  auto* c_w = cuelbo_unknown(b, "simplex", "w", 2);
  auto* c_o = cuelbo_unknown(b, "ordered", "o", 2);
  auto* c_root = cuelbo_unknown(b, "correlation_root", "root", 2);
  auto* c_shift = cuelbo_tuned(b, "shift", &minus_one, 1, 0);
  auto* c_scale = cuelbo_tuned(b, "scale", start.data(), 2, 1);
  auto* c_ped = cuelbo_column(b, c_table, "ped");
  auto* c_type = cuelbo_column(b, c_table, "type");
  auto* first_sd = f("element", {c_sd, n(0)});
  cuelbo_prior(b, c_mu, f("student_t", {n(4), c_shift, c_scale}));
  cuelbo_prior(b, c_sd, f("truncated", {f("normal", {n(1), n(2)}), n(0), n(kNoLimit)}));
  cuelbo_prior_term(b, f("-", {f("square", {c_p})}));
  cuelbo_prior(b, c_w, f("dirichlet", {cuelbo_data(b, "c", start.data(), 2)}));
  cuelbo_prior(b, c_o, f("mixture", {c_w, f("normal", {n(0), n(1)}), f("cauchy", {n(1), n(2)})}));
  cuelbo_prior(b, c_root, f("lkj", {n(2)}));
  cuelbo_observe(b, f("join", {c_ped, c_type}),
                 f("multivariate_normal",
                   {f("element", {c_mu, n(0)}), f("element", {c_o, c_type}), c_root, c_sd}));
  cuelbo_observe(b, c_ped,
                 f("mixture", {c_p, f("-", {n(1), c_p}), f("exponential", {n(1)}),
                               f("weibull", {n(2), f("element", {c_sd, n(1)})})}));
  cuelbo_observe(b, f("min", {c_ped, n(1)}),
                 f("censored",
                   {f("normal", {f("product", {c_ped, c_type, c_mu}), n(1)}), n(-kNoLimit), n(1)}));
  cuelbo_observe(b, c_type, cuelbo_likelihood(b, "negbin", c_p, &first_sd, 1, nullptr));
  cuelbo_observe(b, c_type, cuelbo_likelihood(b, "logistic", c_p, nullptr, 0, n(3)));
  cuelbo_observe_term(b, c_type, f("log_density", {f("bernoulli", {c_p}), c_type}), 1);
  cuelbo_report(b, "derived", f("/", {c_mu, c_sd}));

  size_t size = 0;
  succeed(cuelbo_value_size(b, c_ped, &size));
  EXPECT_EQ(size, table.rows());
  EXPECT_EQ(text(run(cuelbo_table_levels, c_table, "type"), "levels", 1), levels(table, "type")[1]);
  expect_same_as(m);
}

TEST_F(CApiTraced, AScanGivesTheBitsOfCpp) {
  using namespace traced;
  const std::vector series{0.5, -1.0, 2.0, 0.25};
  Builder m("m");
  const Value x = m.real("x");
  const Value y = data("y", series);
  const auto states = scan({x, 1}, series.size(), [&](const std::vector<Value>& last) {
    return std::vector{last[1] * x + y, last[0]};
  });
  m.prior(x, normal(0, 1));
  m.observe(y, normal(states[0] - states[1], 3));

  struct Given {
    cuelbo_builder* builder;
    cuelbo_value* x;
    cuelbo_value* y;
  } given{b, real(), cuelbo_data(b, "y", series.data(), series.size())};
  const auto step = [](cuelbo_value** state, size_t, void* user) {
    const auto& [builder, own_x, own_y] = *static_cast<Given*>(user);
    const std::array factors{state[1], own_x};
    const std::array terms{cuelbo_apply(builder, "*", factors.data(), 2), own_y};
    state[1] = std::exchange(state[0], cuelbo_apply(builder, "+", terms.data(), 2));
    return 0;
  };
  std::array state{given.x, n(1)};
  succeed(cuelbo_scan(b, state.data(), 2, series.size(), step, &given));
  cuelbo_prior(b, given.x, f("normal", {n(0), n(1)}));
  cuelbo_observe(b, given.y, f("normal", {f("-", {state[0], state[1]}), n(3)}));
  expect_same_as(m);
}

TEST_F(CApiTraced, EveryFunctionOfTheHeaderHasItsName) {
  std::ifstream header(std::filesystem::path(CUELBO_DATA_DIR) / "../include/cuelbo/traced.hpp");
  int found = 0;
  for (std::string word, type, name; header >> word;) {
    if (word != "CUELBO_API" || !(header >> type) || (type != "Value" && type != "Distribution"))
      continue;
    header >> name;
    if (name == "{") continue;
    name = name.substr(0, name.find('('));
    if (name == "data" || name == "column" || name == "likelihood") continue;
    if (name.starts_with("operator")) name.erase(0, std::size("operator") - 1);
    expect_refusal(f(name.c_str(), {}), ("'" + name + "' takes (").c_str());
    ++found;
  }
  EXPECT_GT(found, 60);
}

TEST_F(CApiTraced, TheFirstFailureIsTheOneReported) {
  auto* x = real();
  auto* law = f("normal", {f("+", {f("exq", {x}), x}), n(1)});
  EXPECT_EQ(law, nullptr);
  EXPECT_THAT(cuelbo_table_create(nullptr), refused("null"));
  const char* first =
      "cuelbo_apply: there is no function or distribution 'exq'; did you mean 'exp'?";
  EXPECT_THAT(cuelbo_prior(b, x, law), refused(first));
  expect_refusal(n(1), first);

  const auto failing = [](cuelbo_value**, size_t, void* builder) {
    if (builder != nullptr) cuelbo_data(static_cast<cuelbo_builder*>(builder), "d", nullptr, 2);
    return 7;
  };
  auto* state = n(0);
  EXPECT_THAT(cuelbo_scan(b, &state, 1, 3, failing, b), refused("cuelbo_data: values is null"));
  b = fresh();
  state = n(0);
  cuelbo_scan(b, &state, 1, 3, failing, nullptr);
  EXPECT_EQ(outcome(), CUELBO_CALLBACK_FAILED);
  EXPECT_EQ(cuelbo_last_callback_code(), 7);
}

TEST_F(CApiTraced, BadArgumentsAreRefused) {
  const double one = 1;
  expect_refusal(f("normal", {n(0)}), "'normal' takes (mean, sd), but was given (value)");
  expect_refusal(f("-", {n(0), n(0), n(0)}), "'-' takes (x) or (a, b), but");
  expect_refusal(f("exp", {f("lkj", {n(1)})}), "takes (x), but was given (distribution)");
  expect_refusal(f("product", {n(1)}), "takes (columns..., coefficients)");
  expect_refusal(f("", {n(1)}), "there is no function");
  expect_refusal(f(nullptr, {n(1)}), "the name is null");
  expect_refusal(f("+", {n(1), nullptr}), "argument 2 of '+' is null");
  expect_refusal(f("element", {real(), n(1)}), "out of range");
  expect_refusal(cuelbo_apply(b, "exp", nullptr, 1), "arguments is null");
  expect_refusal(cuelbo_data(b, "d", &one, SIZE_MAX), "values cannot have");
  expect_refusal(cuelbo_column(b, nullptr, "y"), "the table is null");
  expect_refusal(cuelbo_unknown(b, "postive", "x", 1), "did you mean 'positive'?");
  expect_refusal(cuelbo_unknown(b, "real", "x", 0), "the size of 'x'");
  expect_refusal(cuelbo_tuned(b, "t", nullptr, 1, 0), "start is null");
  expect_refusal(cuelbo_likelihood(b, "negbin", n(0), nullptr, 0, nullptr),
                 "a linear predictor and");

  const auto other = fresh();
  expect_refusal(f("exp", {cuelbo_number(other, 1)}), "was not made by this builder");
  auto* stale = n(1);
  b = fresh();
  expect_refusal(f("+", {n(1), stale}), "argument 2 of '+' was not made by this builder");

  EXPECT_THAT(cuelbo_prior(b, real(), n(1)), refused("the prior must be a distribution"));
  b = fresh();
  EXPECT_THAT(cuelbo_report(b, "r", f("lkj", {n(1)})), refused("not a distribution"));
  b = fresh();
  EXPECT_THAT(cuelbo_scan(b, nullptr, 0, 1, nullptr, nullptr), refused("step function is null"));
  EXPECT_THAT(cuelbo_builder_build(fresh(), nullptr), refused("the new handle is null"));
  EXPECT_EQ(cuelbo_number(nullptr, 1), nullptr);
  EXPECT_THAT(cuelbo_prior_term(nullptr, nullptr), refused("the builder is null"));
}

}  // namespace
}  // namespace cuelbo::test::c
