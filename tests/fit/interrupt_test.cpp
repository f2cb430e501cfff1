#include <gmock/gmock.h>

#include <thread>

#include "core/target.hpp"
#include "support/data.hpp"
#include "support/problems.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

/// Ctrl-C, pressed long enough ago for the next look to find it.
class Pressed : public InterruptCheck {
 public:
  Pressed() : InterruptCheck([] { return false; }) {
    std::this_thread::sleep_for(std::chrono::milliseconds(60));
  }
};

TEST(Interrupt, StopsThePhasesThatHaveNoContext) {
  const Table table = read_table(data_file("pima.csv"));
  const Model model = make_model(table, kPimaSmall);
  const Pressed pressed;
  EXPECT_THROW(read_table(data_file("pima.csv")), Cancelled);
  EXPECT_THROW(make_model(table, kPimaSmall), Cancelled);
  EXPECT_THROW(static_cast<void>(detail::density_of(model).guess(*detail::make_host_backend())),
               Cancelled);
}

TEST(Interrupt, NeverLetsAHalfRunKernelGiveAResult) {
  const Model model = random_regression({Likelihood::logistic}, 20'000, 4).model();
  const Approximation q = random_approximation(Family::mean_field, 4);
  for (const int threads : {1, 2}) {
    Context context({.device = Device::cpu, .threads = threads});
    const double truth = estimate(context, model, q, {.samples = 256}).value;
    {
      const Pressed pressed;
      EXPECT_THROW(estimate(context, model, q, {.samples = 256}), Cancelled);
    }
    EXPECT_EQ(estimate(context, model, q, {.samples = 256}).value, truth);
  }
}

/// Runs a job that has a checkpoint again and again, stopping it a little later each time.
template <class Job>
auto through_interruptions(const Job& job) {
  for (int allowed = 0;; ++allowed) {
    try {
      const InterruptCheck check([left = allowed]() mutable { return left-- > 0; });
      std::this_thread::sleep_for(std::chrono::milliseconds(allowed == 0 ? 60 : 0));
      auto result = job();
      EXPECT_GT(allowed, 0);
      return result;
    } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): the next turn resumes it
    }
  }
}

TEST(Interrupt, WithinARoundOfTrainingLosesNoBits) {
  const TempDir folder;
  Context context({Device::cpu});
  const Model model = model_of("leuk.csv", "vae(time + log_wbc, latent=1, hidden=3)");
  FitOptions options{.max_iterations = 3, .k = 2, .training = {.round_steps = 3000}};
  const Fit whole = fit(context, model, options);
  options.training.checkpoint = folder.path() / "training";
  EXPECT_EQ(through_interruptions([&] { return fit(context, model, options); }).trace, whole.trace);
}

TEST(Interrupt, WithinAModelOfASweepIsNotThatModelsFailure) {
  const TempDir folder;
  Context context({Device::cpu});
  std::vector<Model> models;
  for (const std::size_t features : {70, 71, 72})  // too wide for the batch, so each is a full fit
    models.push_back(random_regression({Likelihood::logistic}, 600, features).model());
  const Sweep whole = sweep(context, models, {.target_error = 0.1});
  const Sweep resumed = through_interruptions([&] {
    return sweep(context, models, {.target_error = 0.1, .checkpoint = folder.path() / "sweep"});
  });
  EXPECT_EQ(resumed.failed, 0);
  for (std::size_t i = 0; i < models.size(); ++i)
    EXPECT_EQ(resumed.models.at(i).log_evidence.value, whole.models.at(i).log_evidence.value);
}

}  // namespace
}  // namespace cuelbo::test
