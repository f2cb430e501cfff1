#include <set>

#include "evidence/hard_models.hpp"
#include "infer/evidence/structure.hpp"
#include "support/errors.hpp"

namespace cuelbo::test {
namespace {

constexpr Evidence::Method kStructured = Evidence::Method::structured;
const FitOptions kQuickly{.max_samples = 2048, .method = kStructured};

TEST(Structured, CentredAndNonCentredFunnelsAgreeWithQuadrature) {
  Context context({.device = Device::cpu});
  const Known centred = normal_funnel(30, true);
  const Fit one = fit(context, centred.model);
  expect_reliable(one, centred.log_evidence, kStructured);
  const Fit other = fit(context, normal_funnel(30, false).model, kQuickly);
  expect_reliable(other, centred.log_evidence, kStructured);
  const Marginal& tau = one.posterior.at(0);
  EXPECT_NEAR(other.posterior.at(0).mean, tau.mean,
              4 * tau.sd * std::sqrt(1 / one.log_evidence.ess + 1 / other.log_evidence.ess));
}

TEST(Structured, ThousandsOfUnknownsAreFitted) {
  Context context({.device = Device::cpu});
  const Known wide = normal_funnel(2500, true);
  const Fit result = fit(context, wide.model, {.max_samples = 1024});
  expect_reliable(result, wide.log_evidence, kStructured);
  EXPECT_EQ(result.posterior.size(), 2501);
}

/// One count for each group, with a rate of exp(effect), and effects that are a random walk or
/// independent.
Model counts(const Values& y, bool walks) {
  using namespace traced;
  Builder b("counts");
  const Value tau = b.positive("tau");
  const Value effects = b.real("effect", y.size());
  b.prior(tau, half_normal(1));
  for (std::size_t i = 0; i < y.size(); ++i)
    b.prior(effects[i], normal(walks && i > 0 ? effects[i - 1] : Value(0), tau));
  b.observe(data("y", y), poisson_log(effects));
  return b.build();
}

/// By a filter on a grid of effects, which is in units of tau so that it suits a small one.
double log_counts_given_tau(const Values& y, bool walks, double log_tau) {
  constexpr int kNodes = 121;
  constexpr double kWidth = 0.25;
  const auto node = [](int i) { return kWidth * (i - kNodes / 2.0 + 0.5); };
  Values step(kNodes);
  for (int i = 0; i < kNodes; ++i) step[i] = kWidth * std::exp(log_gauss(kWidth * i, 0, 1));
  Values belief(kNodes);
  double total = log_half_normal(log_tau, 1);
  for (std::size_t t = 0; t < y.size(); ++t) {
    if (t == 0 || !walks) {
      std::ranges::fill(belief, 0);
      belief[kNodes / 2] = 1;
    }
    Values next(kNodes);
    double sum = 0;
    for (int i = 0; i < kNodes; ++i) {
      for (int j = 0; j < kNodes; ++j) next[i] += belief[j] * step[std::abs(i - j)];
      const double effect = std::exp(log_tau) * node(i);
      sum += next[i] *= std::exp(y[t] * effect - std::exp(effect) - std::lgamma(y[t] + 1));
    }
    for (int i = 0; i < kNodes; ++i) belief[i] = next[i] / sum;
    total += std::log(sum);
  }
  return total;
}

TEST(Structured, EffectsThatAreNotNormalAreCorrected) {
  const Values y{0, 1, 0, 0, 2, 1, 3, 1, 0, 4, 2, 2, 0, 1, 1, 0};
  Context context({.device = Device::cpu});
  for (const bool walks : {false, true}) {
    const auto given_tau = [&](const Values& z) { return log_counts_given_tau(y, walks, z[0]); };
    expect_reliable(fit(context, counts(y, walks), kQuickly),
                    log_integral(given_tau, {-12}, {1.2}, 120), kStructured);
  }
}

TEST(Structured, EffectsWithSeveralModesAreLeftToAnotherMethod) {
  Context context({.device = Device::cpu});
  EXPECT_THAT(error_from([&] { return fit(context, double_wells(6, true).model, kQuickly); }),
              testing::HasSubstr("the structured method does not apply"));
}

/// Both ways of probing must find every link of a random graph, and few others.
TEST(Structure, TheLinksOfRandomGraphsAreFound) {
  using namespace traced;
  Context context({.device = Device::cpu});
  for (const std::size_t size : {60, 1500}) {
    std::mt19937 engine(size);
    Values from(size);
    Values to(size);
    std::set<std::pair<std::int64_t, std::int64_t>> links;
    for (std::size_t i = 0; i < size; ++i) {
      from[i] = static_cast<double>(i);
      to[i] = static_cast<double>((i + 1 + engine() % (size - 1)) % size);
      links.insert(std::minmax<std::int64_t>({std::llround(from[i]) + 1, std::llround(to[i]) + 1}));
      links.emplace(i + 1, i + 1);
    }
    Builder b("graph");
    const Value tau = b.positive("tau");
    const Value x = b.real("x", size);
    b.prior(tau, half_normal(1));
    b.prior(x, normal(0, tau));
    b.observe(data("y", Values(size, 1)), normal(x[data("from", from)] - x[data("to", to)], 1));

    const auto dim = static_cast<std::int64_t>(size + 1);
    const detail::Located located{
        .model = b.build(), .mean = detail::Vector::Zero(dim), .sds = detail::Vector::Ones(dim)};
    detail::Session session(detail::make_host_backend());
    detail::LogDensity density(session, located);
    const detail::Structure found =
        detail::find_structure(density, located, {0, detail::Purpose::start}).value();
    EXPECT_THAT(found.scales, testing::ElementsAre(0));
    EXPECT_TRUE(found.normal);
    EXPECT_LT(found.pattern.nonZeros(), 1.2 * static_cast<double>(links.size()));
    for (std::int64_t j = 0; j < found.pattern.cols(); ++j) {
      for (detail::Sparse::InnerIterator entry(found.pattern, j); entry; ++entry)
        links.erase(std::minmax(found.effects[entry.row()], found.effects[j]));
    }
    EXPECT_THAT(links, testing::IsEmpty());
  }
}

}  // namespace
}  // namespace cuelbo::test
