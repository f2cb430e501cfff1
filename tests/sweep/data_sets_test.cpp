// One traced model or callback, over many data sets or settings.
#include <gmock/gmock.h>

#include <atomic>
#include <numbers>
#include <numeric>
#include <thread>

#include "base/random.hpp"
#include "estimate/points.hpp"
#include "infer/quick_look.hpp"
#include "parallel/lockstep.hpp"
#include "runtime/cuda_activity.hpp"
#include "schema/result_json.hpp"
#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/temp_dir.hpp"
#include "support/thread_cluster.hpp"

namespace cuelbo::test {
namespace {

using testing::HasSubstr;
using Sample = std::vector<double>;

constexpr double kLogTwoPi = 1.8378770664093453;

/// Their lengths differ.
std::vector<Sample> simulate_samples(std::size_t count, std::size_t shortest) {
  detail::Random random(7, detail::Purpose::reference);
  std::vector<Sample> all(count);
  for (std::size_t i = 0; i < count; ++i) {
    const double mean = random.normal();
    while (all[i].size() < shortest + i % (2 * shortest)) all[i].push_back(mean + random.normal());
  }
  return all;
}

/// variance ~ InverseGamma(3, 2), and mean ~ Normal(centre, sqrt(variance)).
Model conjugate_model(const Sample& y, double centre = 0) {
  using namespace traced;
  Builder b("conjugate");
  const Value mean = b.real("mean");
  const Value variance = b.positive("variance");
  b.prior(variance, inverse_gamma(3, 2));
  b.prior(mean, normal(centre, sqrt(variance)));
  b.observe(data("y", y), normal(mean, sqrt(variance)));
  return b.build();
}

struct ConjugateTruth {
  double log_evidence;
  double mean;
  double sd;

  explicit ConjugateTruth(const Sample& y, double centre = 0) {
    const auto n = static_cast<double>(y.size());
    mean = std::accumulate(y.begin(), y.end(), centre) / (n + 1);
    const double scale = 2 + (std::inner_product(y.begin(), y.end(), y.begin(), centre * centre) -
                              (n + 1) * mean * mean) /
                                 2;
    log_evidence = std::lgamma(3 + n / 2) - std::lgamma(3) + 3 * std::numbers::ln2 -
                   (3 + n / 2) * std::log(scale) - std::log(n + 1) / 2 - n / 2 * kLogTwoPi;
    sd = std::sqrt(scale / (2 + n / 2) / (n + 1));
  }
};

/// The same density, in the mean and the log of the variance.
void evaluate_conjugate(const std::vector<Sample>& samples, const Draws& draws) {
  for (std::size_t i = 0; i < draws.count; ++i) {
    const Sample& y = samples[static_cast<std::size_t>(draws.sets[i])];
    const double mean = draws.z[2 * i];
    const double precision = std::exp(-draws.z[2 * i + 1]);
    double sum = -mean;
    double squares = 4 + mean * mean;
    for (const double own : y) {
      sum += own - mean;
      squares += (own - mean) * (own - mean);
    }
    const double half = static_cast<double>(y.size() + 1) / 2;
    draws.log_density[i] = 2 * std::numbers::ln2 - half * kLogTwoPi -
                           (3 + half) * draws.z[2 * i + 1] - squares * precision / 2;
    if (draws.gradient == nullptr) continue;
    draws.gradient[2 * i] = sum * precision;
    draws.gradient[2 * i + 1] = squares * precision / 2 - 3 - half;
  }
}

/// Returns the root mean square of the evidences' errors, in their standard errors.
double expect_conjugate(const Sweep& swept, const std::vector<Sample>& samples) {
  EXPECT_FALSE(swept.ranked);
  EXPECT_EQ(swept.models.size(), samples.size());
  double squares = 0;
  for (std::size_t i = 0; i < swept.models.size(); ++i) {
    const SweptModel& own = swept.models[i];
    if (own.status == ModelStatus::failed) continue;
    const ConjugateTruth truth(samples[i]);
    const Evidence& e = own.log_evidence;
    EXPECT_EQ(own.status, ModelStatus::ok) << i;
    EXPECT_NEAR(e.value, truth.log_evidence, 4.5 * e.standard_error) << i;
    EXPECT_LT(own.elbo, truth.log_evidence + 4.5 * own.elbo_error) << i;
    EXPECT_GT(own.elbo, truth.log_evidence - 1) << i;
    const double error = truth.sd / std::sqrt(std::min(e.ess, 1024.0));
    EXPECT_NEAR(own.posterior.at(0).mean, truth.mean, 4 * error) << i;
    EXPECT_NEAR(own.posterior.at(0).sd, truth.sd, 4 * error) << i;
    squares += std::pow((e.value - truth.log_evidence) / e.standard_error, 2);
  }
  return std::sqrt(squares / static_cast<double>(samples.size()));
}

class DataSets : public testing::Test {
 protected:
  [[nodiscard]] ModelSeries series() const {
    return {samples_.size(), [this](std::size_t i) { return conjugate_model(samples_[i]); }};
  }
  [[nodiscard]] std::vector<Model> callbacks(std::function<void(const Draws&)> before) const {
    const auto evaluate = [this, before = std::move(before)](const Draws& draws) {
      before(draws);
      evaluate_conjugate(samples_, draws);
    };
    return make_callback_models({.evaluate = evaluate, .names = {"mean", "log_variance"}},
                                std::vector<DataSet>(samples_.size()));
  }

  Context context_{{Device::cpu}};
  std::vector<Sample> samples_ = simulate_samples(300, 10);
};

TEST_F(DataSets, EachGetsItsClosedFormWithAnHonestErrorFromOneBuilding) {
  std::atomic<std::size_t> built = 0;
  const Sweep swept = sweep_each(context_, {samples_.size(), [&](std::size_t i) {
                                              ++built;
                                              return conjugate_model(samples_[i]);
                                            }});
  EXPECT_TRUE(swept.reliable);
  EXPECT_THAT(swept.warnings, testing::IsEmpty());
  // The sd of this figure is 0.04.
  EXPECT_THAT(expect_conjugate(swept, samples_),
              testing::AllOf(testing::Gt(0.5), testing::Lt(1.15)));
  EXPECT_LT(built, samples_.size() + 30);
  EXPECT_EQ(swept.models[17].group, "17");
}

TEST_F(DataSets, SettingsOfOneDataSetAreRanked) {
  const auto centre = [](std::size_t i) { return static_cast<double>(i) - 20; };
  const Sweep swept = sweep_each(
      context_, {40, [&](std::size_t i) { return conjugate_model(samples_[0], centre(i)); }});
  double total = 0;
  for (std::size_t i = 0; i < 40; ++i)
    total += std::exp(ConjugateTruth(samples_[0], centre(i)).log_evidence);
  ASSERT_TRUE(swept.ranked);
  ASSERT_EQ(swept.models.size(), 10);
  for (const SweptModel& own : swept.models) {
    const ConjugateTruth truth(samples_[0], centre(std::stoul(own.group)));
    EXPECT_NEAR(own.probability, std::exp(truth.log_evidence) / total, 4 * own.probability_error);
    EXPECT_LT(own.log_evidence.standard_error, 0.0045);
  }
}

TEST_F(DataSets, OnlyThoseWithTwoModesClimbTheLadder) {
  // y ~ Normal(root^2, 0.1) has two modes in the root, unless its prior rules one out.
  const auto prior_mean = [](std::size_t i) { return i % 8 == 0 ? 0.1 : 8.0; };
  const auto observed = [](std::size_t i) { return 2 + 0.1 * static_cast<double>(i); };
  const Sweep swept =
      sweep_each(context_, {40, [&](std::size_t i) {
                              using namespace traced;
                              Builder b;
                              const Value root = b.real("root");
                              b.prior(root, normal(prior_mean(i), 1));
                              b.observe(data("y", Sample{observed(i)}), normal(square(root), 0.1));
                              return b.build();
                            }});
  for (std::size_t i = 0; i < 40; ++i) {
    double truth = 0;
    for (int step = -4000; step < 4000; ++step) {
      const double root = step * 0.001;
      truth += 0.01 * std::exp(-kLogTwoPi - std::pow(root - prior_mean(i), 2) / 2 -
                               std::pow((observed(i) - root * root) / 0.1, 2) / 2);
    }
    const Evidence& e = swept.models.at(i).log_evidence;
    EXPECT_NEAR(e.value, std::log(truth), 4 * e.standard_error) << i;
    EXPECT_EQ(e.method, i % 8 == 0 ? Evidence::Method::modes : Evidence::Method::importance) << i;
  }
}

TEST_F(DataSets, NoQuickLookTrustsAModeThatIsNotTheWholePosterior) {
  using namespace traced;
  using Of = std::function<Distribution(const Value&)>;
  struct Case {
    Distribution prior;
    Of likelihood;
    Sample y;
    std::size_t bystanders;
  };
  const Value halves = data("halves", Sample{0.5, 0.5});
  const std::vector<Case> cases{
      {normal(0, 1),
       [](const Value& a) { return cauchy(a, 0.1); },
       {9.88, 9.94, 9.97, 10, 10.01, 10.04, 10.08, 10.2},
       3},
      {normal(0, 10),
       [&](const Value& a) { return mixture(halves, {normal(a, 0.1), normal(0, 2)}); },
       {0.3, 0.4, 0.35},
       0},
      {normal(1, 1), [](const Value& a) { return normal(square(a), 0.3); }, {1.5, 1.3, 1.4}, 9},
      {mixture(halves, {normal(0, 0.001), normal(0, 3)}),
       [](const Value& a) { return normal(a, 1); },
       {2},
       0}};
  detail::Session host(detail::make_host_backend());
  for (const Case& own : cases) {
    Builder b;
    const Value a = b.real("a");
    b.prior(a, own.prior);
    b.observe(data("y", own.y), own.likelihood(a));
    if (own.bystanders > 0) b.prior(b.real("others", own.bystanders), normal(1, 0.3));
    const Model model = b.build();
    for (FitOptions options; options.seed < 40; ++options.seed)
      EXPECT_FALSE(detail::look_quickly({host, model, options}))
          << own.y[0] << ", " << options.seed;
  }
}

TEST_F(DataSets, AFitFarFromItsStartKeepsItsDigits) {
  using namespace traced;
  for (const auto& [offset, sd] : {std::pair{1e9, 1.0}, {1e7, 0.01}}) {
    Builder b;
    const Value time = b.real("time");
    b.prior(time, normal(offset, 5));
    b.observe(data("y", Sample{offset + 3.5}), normal(time, sd));
    const Fit found = fit(context_, b.build());
    const Evidence& e = found.log_evidence;
    const double variance = 25 + sd * sd;
    EXPECT_NEAR(found.posterior.at(0).sd, 5 * sd / std::sqrt(variance), 4 * sd / std::sqrt(e.ess));
    EXPECT_NEAR(e.value, -(kLogTwoPi + std::log(variance) + 3.5 * 3.5 / variance) / 2,
                4 * e.standard_error);
  }
}

TEST_F(DataSets, ACheckpointKnowsDataThatTheDensityHidesNearZero) {
  const TempDir folder;
  const auto sweep_at = [&](double x) {
    using namespace traced;
    Builder b;
    const Value centre = b.real("centre");
    b.prior(centre, normal(550, 5));
    b.observe(data("y", Sample{0.5}), normal(exp(-square(x - centre) / 50), 1));
    return sweep(context_, {b.build()}, {.checkpoint = folder.path() / "checkpoint"});
  };
  sweep_at(550);
  EXPECT_EQ(sweep_at(550).resumed, 1);
  EXPECT_THAT(error_from([&] { sweep_at(570); }), HasSubstr("other data"));
}

TEST_F(DataSets, OneThatCannotBeBuiltFailsAloneByName) {
  samples_.resize(40);
  samples_[0][3] = samples_[21][1] = std::nan("");
  ModelSeries named = series();
  for (std::size_t i = 0; i < 40; ++i) named.names.push_back("run " + std::to_string(i));
  const Sweep swept = sweep_each(context_, named);
  expect_conjugate(swept, samples_);
  EXPECT_FALSE(swept.reliable);
  ASSERT_EQ(swept.troubled.size(), 2);
  EXPECT_EQ(swept.troubled[1].group, "run 21");
  EXPECT_THAT(swept.troubled[1].failure, HasSubstr("row 2"));
  named.names.pop_back();
  EXPECT_THAT(error_from([&] { sweep_each(context_, named); }), HasSubstr("has 39 names"));
}

TEST_F(DataSets, ACallbackTakesManyInEachCallAndABadOneFailsAlone) {
  std::size_t calls = 0;
  const std::thread::id caller = std::this_thread::get_id();
  const Sweep swept = sweep(context_, callbacks([&](const Draws& draws) {
                              ++calls;
                              EXPECT_EQ(std::this_thread::get_id(), caller);
                              if (std::count(draws.sets, draws.sets + draws.count, 41) > 0)
                                throw std::runtime_error("the solver diverged");
                            }));
  EXPECT_LT(expect_conjugate(swept, samples_), 1.15);
  ASSERT_EQ(swept.troubled.size(), 1);
  EXPECT_EQ(swept.troubled[0].call, "callback[42]");
  EXPECT_EQ(swept.troubled[0].failure, "the solver diverged");
  // Alone, each would take about fifty.
  EXPECT_LT(calls, 5 * samples_.size());

  const Evidence alone = fit(context_, callbacks([](const Draws&) {})[5]).log_evidence;
  EXPECT_NEAR(alone.value, ConjugateTruth(samples_[5]).log_evidence, 4 * alone.standard_error);
}

TEST_F(DataSets, CallbacksClimbTheLadderTogetherAndCanBeCancelled) {
  std::size_t calls = 0;
  std::size_t cancel_at = 0;
  // A fixed mixture of two normals, whose evidence is 1.
  const auto evaluate = [&](const Draws& draws) {
    if (++calls == cancel_at) throw Cancelled("enough");
    for (std::size_t i = 0; i < draws.count; ++i) {
      const double apart = 2 + 0.01 * static_cast<double>(draws.sets[i]);
      const double z = draws.z[i];
      const double cross = 4 * std::abs(z) * apart;
      draws.log_density[i] =
          -2 * (z * z + apart * apart) + cross + std::log1p(std::exp(-2 * cross)) - kLogTwoPi / 2;
      if (draws.gradient != nullptr) draws.gradient[i] = 4 * (apart * std::tanh(4 * z * apart) - z);
    }
  };
  const std::vector<Model> models =
      make_callback_models({.evaluate = evaluate, .names = {"z"}}, std::vector<DataSet>(33));
  fit(context_, models[0], {.target_error = 0.02});
  const std::size_t alone = std::exchange(calls, 0);
  for (const SweptModel& own : sweep(context_, models, {.target_error = 0.02}).models) {
    EXPECT_EQ(own.status, ModelStatus::ok);
    EXPECT_NEAR(own.log_evidence.value, 0, 4 * own.log_evidence.standard_error);
  }
  EXPECT_LT(calls, 11 * alone);
  cancel_at = calls + 5;
  EXPECT_EQ(error_from<Cancelled>([&] { sweep(context_, models); }), "enough");
}

TEST_F(DataSets, TheTableIsTheSameHoweverItIsSharedOrResumed) {
  samples_.resize(70);
  const std::vector<Model> models = callbacks([](const Draws&) {});
  const auto rows_of = [](const Sweep& swept) { return json::describe(swept)["models"].dump(); };
  Context one({.device = Device::cpu, .threads = 1});
  const SweepOptions shared{.sharing = {.contexts = {&one}}};
  const std::string table = rows_of(sweep_each(one, series()));
  EXPECT_EQ(rows_of(sweep_each(context_, series(), shared)), table);
  EXPECT_EQ(rows_of(sweep(context_, models, shared)), rows_of(sweep(one, models)));

  const auto on_a_rank = [&](const Cluster& cluster) {
    Context own({Device::cpu});
    return rows_of(sweep_each(own, series(), {.sharing = {.cluster = cluster}}));
  };
  EXPECT_THAT(on_ranks(3, on_a_rank), testing::Each(table));

  const TempDir folder;
  const SweepOptions saved{.checkpoint = folder.path() / "checkpoint"};
  Context stopping(
      {.device = Device::cpu, .progress = [](const Progress& p) { return p.done < 1; }});
  error_from<Cancelled>([&] { sweep_each(stopping, series(), saved); });
  const Sweep resumed = sweep_each(context_, series(), saved);
  EXPECT_THAT(resumed.resumed, testing::AllOf(testing::Gt(0), testing::Lt(70)));
  EXPECT_EQ(rows_of(resumed), table);
  samples_[69][0] += 1;
  EXPECT_THAT(error_from([&] { sweep_each(context_, series(), saved); }), HasSubstr("other data"));
}

/// It uses every kind of place that a program has.
Model model_of_every_loop(const Sample& y) {
  using namespace traced;
  Builder b;
  const Value slopes = b.real("slopes", 2);
  const Value decay = b.interval("decay", 0, 1);
  b.prior(slopes, normal(0, 1));
  b.prior(decay, uniform(0, 1));
  const Value seen = data("y", y);
  const Value level = scan({slopes[0]}, y.size(), [&](const auto& last) {
    return std::vector{decay * last[0] + seen};
  })[0];
  const Value mean = level + product({seen, square(seen)}, slopes) + slopes[seen > 0];
  b.observe(seen, normal(mean - log_sum_exp(mean), 2));
  return b.build();
}

TEST(DataSets_cuda, OneKernelEvaluatesDataSetsOfAnyLength) {
  require_gpu();
  if (IsSkipped() || HasFailure()) return;
  std::vector<Model> models;
  for (const Sample& y : simulate_samples(9, 3)) models.push_back(model_of_every_loop(y));
  const auto evaluate = [&](detail::Index i, detail::Session& on) {
    detail::Random random(1, detail::Purpose::reference, i);
    std::vector<double> points(static_cast<std::size_t>(3 * (1 + 9 * i)));
    for (double& z : points) z = random.normal();
    detail::PointValues at = detail::evaluate_points(on, models[static_cast<std::size_t>(i)],
                                                     Sample{0.1, -0.2, 0.3}, points, true);
    at.gradients.insert(at.gradients.end(), at.log_densities.begin(), at.log_densities.end());
    return at.gradients;
  };
  Context gpu({Device::cuda});
  std::vector<Sample> found(models.size());
  detail::take_activity(gpu.session().backend());
  detail::in_lockstep(gpu.session(), 9, [&](detail::Index i, detail::Session& on) {
    found[static_cast<std::size_t>(i)] = evaluate(i, on);
  });
  EXPECT_EQ(detail::take_activity(gpu.session().backend()).launches, 1);
  detail::Session host(detail::make_host_backend());
  for (detail::Index i = 0; const Sample& own : found)
    EXPECT_THAT(own, testing::Pointwise(testing::DoubleNear(1e-10), evaluate(i++, host)));
}

TEST(DataSets_cuda, ASweepGetsTheClosedForms) {
  require_gpu();
  if (IsSkipped() || HasFailure()) return;
  // Long enough that none needs a full fit, whose steps would outnumber all the rest.
  const std::vector<Sample> samples = simulate_samples(33, 20);
  Context gpu({Device::cuda, Precision::f32});
  const Sweep swept =
      sweep_each(gpu, {samples.size(), [&](std::size_t i) { return conjugate_model(samples[i]); }},
                 {.target_error = 0.02});
  expect_conjugate(swept, samples);
  // Alone, each would take about thirty.
  EXPECT_THAT(detail::take_activity(gpu.session().backend()).launches,
              testing::AllOf(testing::Gt(10), testing::Lt(330)));
}

}  // namespace
}  // namespace cuelbo::test
