#include <fmt/format.h>

#include <numeric>
#include <random>

#include "conformance/conformance.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::test {
namespace {

TEST_P(Conformance, EveryLikelihoodAtEveryKernelWidth) {
  for (const Variant& variant : kVariants) {
    for (const std::size_t features : {3, 13, 19, 37}) {
      SCOPED_TRACE(
          fmt::format("likelihood {}, {} features", &variant - kVariants.data(), features));
      const PlainRegression r = random_regression(variant, 139, features);
      const Model model = r.model();
      expect_plain(model, r, random_approximation(Family::mean_field, model.dim()),
                   {.samples = 67});
    }
  }
}

// On a GPU these take one to eight slices of the tensor-core kernel, and then the general one.
TEST_P(Conformance, WideDesignsWhetherOrNotTheirRowsAreAligned) {
  for (const std::size_t features : {64, 127, 128, 200, 258, 512, 517}) {
    SCOPED_TRACE(features);
    const PlainRegression r = random_regression(
        {features % 2 == 0 ? Likelihood::logistic : Likelihood::student}, 75, features);
    const Model model = r.model();
    expect_plain(model, r, random_approximation(Family::mean_field, model.dim()), {.samples = 37});
  }
}

TEST_P(Conformance, EveryLikelihoodBeyondTheTensorCores) {
  for (const Variant& variant : kVariants) {
    const PlainRegression r = random_regression(variant, 9, 513);
    const Model model = r.model();
    expect_plain(model, r, random_approximation(Family::mean_field, model.dim()), {.samples = 3});
  }
}

TEST_P(Conformance, FullRankAcrossTiles) {
  for (const std::size_t features : {1, 6, 7, 70, 131}) {
    SCOPED_TRACE(features);
    const PlainRegression r = random_regression({Likelihood::student}, 23, features);
    expect_plain(r.model(), r, random_approximation(Family::full_rank, features + 1),
                 {.samples = 77, .seed = 0xfedcba9876543210});
  }
}

TEST_P(Conformance, ManyRowsAndFewDrawsSplitTheRows) {
  for (const std::size_t features : {2, 33}) {
    const PlainRegression r =
        random_regression({Likelihood::gaussian}, slow() ? 4201 : 70001, features);
    expect_plain(r.model(), r, random_approximation(Family::mean_field, features + 1),
                 {.samples = 3});
  }
}

TEST_P(Conformance, LongRunsOfRowsFoldIntoDouble) {
  for (const auto& [features, draws] : {std::pair<std::size_t, std::int64_t>{2, 4301}, {33, 390}}) {
    const PlainRegression r = random_regression({Likelihood::logistic}, 1151, features);
    expect_plain(r.model(), r, random_approximation(Family::mean_field, features),
                 {.samples = draws});
  }
}

TEST_P(Conformance, AnyNumberOfSplitsAddsUp) {
  detail::Workspace& workspace = session().workspace();
  constexpr std::int64_t kSize = 64;
  for (const std::int64_t splits : {1, 2, 96, 97, 250}) {
    Values numbers(static_cast<std::size_t>(splits * kSize));
    std::iota(numbers.begin(), numbers.end(), 0);
    auto* sums = workspace.copy_of<double>(numbers);
    detail::add_splits(session().backend(), {sums, kSize / 2, splits, 2});
    std::int64_t first = 0;
    for (const double total : workspace.fetch(sums, kSize)) {
      EXPECT_EQ(total, splits * first++ + kSize * splits * (splits - 1) / 2) << splits;
    }
  }
}

// On a GPU, the later calls replay a graph whose arguments have changed.
TEST_P(Conformance, RepeatedCallsFollowTheirOwnArguments) {
  const PlainRegression r = random_regression({Likelihood::gamma}, 20, 3);
  const Model model = r.model();
  for (std::int64_t call = 0; call < 7; ++call) {
    SCOPED_TRACE(call);
    expect_plain(
        model, r, random_approximation(Family::full_rank, 4, 1 + 0.1 * static_cast<double>(call)),
        {.samples = call < 5 ? 40 : 60 * call, .seed = static_cast<std::uint64_t>(call / 2)});
  }
}

TEST_P(Conformance, HeldCopiesTakeEffectInOrder) {
  detail::Backend& backend = session().backend();
  detail::Workspace& workspace = session().workspace();
  const detail::Backend::Range range(backend, "test", /*holds=*/true);
  // More than the pinned memory takes, in all and in one piece.
  for (const std::size_t count : {3, 50'000, 200'000}) {
    Values truth(count, 1);
    auto* memory = workspace.copy_of<double>(truth);
    for (std::size_t i = 0; i < 3; ++i) {
      backend.expect(memory, count * sizeof(double));
      truth[i] = 5;
      backend.upload(memory, truth.data(), count * sizeof(double));
      backend.zero(memory + 2, sizeof(double));
    }
    truth[2] = 0;
    EXPECT_EQ(workspace.fetch(memory, std::ssize(truth)), truth);
  }
}

TEST_P(Conformance, ImportanceWeightedGroupsOfEverySize) {
  const PlainRegression r = random_regression({Likelihood::negbin}, 9, 2);
  for (const std::int64_t k : {1, 2, 7, 33, 1025}) {
    SCOPED_TRACE(k);
    expect_plain(r.model(), r, random_approximation(Family::full_rank, 3),
                 {.bound = Bound::importance_weighted(k), .samples = 2300});
  }
}

TEST_P(Conformance, DrawsAndGroupsLargerThanAChunk) {
  const GaussianTarget target{{0.2}, {0.8}, -3};
  const Model model = make_gaussian_target(target);
  const Approximation q = random_approximation(Family::mean_field, 1, 1.2);
  const std::int64_t chunk = session().backend().chunk_draws(1);
  expect_plain(model, plain_gaussian(target), q, {.samples = chunk + 77});
  expect_plain(model, plain_gaussian(target), q,
               {.bound = Bound::importance_weighted(chunk + 77), .samples = chunk + 77});
  if (slow()) return;
  expect_plain(model, plain_gaussian(target), q,
               {.bound = Bound::importance_weighted(chunk / 2 + 3),
                .samples = 3 * chunk,
                .sampling = Sampling::antithetic});
}

TEST_P(Conformance, GaussianTargetsAndAntitheticPairs) {
  const GaussianTarget target = random_gaussian_target(67);
  for (const std::int64_t k : {1, 3}) {
    expect_plain(
        make_gaussian_target(target), plain_gaussian(target),
        random_approximation(Family::full_rank, 67, 5),
        {.bound = Bound::importance_weighted(k), .samples = 71, .sampling = Sampling::antithetic});
  }
}

TEST_P(Conformance, RandomSizes) {
  std::mt19937_64 engine(11);
  for (int trial = 0; trial < (slow() ? 8 : 40); ++trial) {
    const std::size_t features = 1 + engine() % 45;
    const PlainRegression r = random_regression(kVariants[engine() % std::size(kVariants)],
                                                1 + engine() % 300, features, engine());
    const auto k = static_cast<std::int64_t>(1 + engine() % 4);
    const auto samples = k + static_cast<std::int64_t>(engine() % 150);
    SCOPED_TRACE(trial);
    const Model model = r.model();
    expect_plain(model, r, random_approximation(static_cast<Family>(engine() % 2), model.dim()),
                 {.bound = Bound::importance_weighted(k), .samples = samples, .seed = engine()});
  }
}

TEST_P(Conformance, DrawsPastThirtyTwoBitsAreTheirOwn) {
  constexpr std::int64_t kFirst = (std::int64_t{1} << 32) - 3;
  detail::Workspace& workspace = session().workspace();
  const kernels::Batch batch = workspace.batch(5, 9);
  session().backend().run(kernels::DrawNoise{{9, 5}, {.seed = 42}, kFirst, batch});
  const Values ours = workspace.fetch(batch, 5, 9);
  for (std::size_t i = 0; i < ours.size(); ++i) {
    EXPECT_NEAR(ours[i], plain_noise(42, kFirst + i / 5, 5)[i % 5], tolerance(0));
  }
  EXPECT_GT(std::abs(ours[40] - plain_noise(42, 5, 5)[0]), 1e-3);
}

TEST_P(Conformance, EachSobolScrambleFillsEveryCellOfTheSquare) {
  constexpr std::size_t kPoints = 64;
  constexpr std::size_t kMembers = 2;
  const Values noise = detail::draw_noise(session(), 2,
                                          {{.bound = Bound::importance_weighted(kMembers),
                                            .samples = 3 * kPoints * kMembers,
                                            .sampling = Sampling::rqmc,
                                            .scrambles = 3}});
  const auto eighth = [](double z) {
    return static_cast<std::size_t>(4 * std::erfc(-z / std::sqrt(2)));
  };
  std::vector<int> visits(3 * kMembers * kPoints);
  for (std::size_t draw = 0; draw < visits.size(); ++draw) {
    const std::size_t set = draw / (kPoints * kMembers) * kMembers + draw % kMembers;
    ++visits[set * kPoints + 8 * eighth(noise[2 * draw]) + eighth(noise[2 * draw + 1])];
  }
  EXPECT_EQ(visits, std::vector(visits.size(), 1));
}

TEST_P(Conformance, StudentDrawsCarryTheirOwnDensity) {
  // Whatever the proposal, the mean weight is the evidence.
  const GaussianTarget target = random_gaussian_target(3);
  const detail::Distribution t(Family::student, 3, 4,
                               random_approximation(Family::full_rank, 3, 1.4).parameters());
  const Estimate e = detail::run_pipeline(
      session(), make_gaussian_target(target), t,
      {{.bound = Bound::importance_weighted(500), .gradient = Gradient::none, .samples = 16000}});
  EXPECT_NEAR(e.value, target.log_evidence, 4 * e.standard_error);
  EXPECT_LT(e.standard_error, 0.02);
}

}  // namespace
}  // namespace cuelbo::test
