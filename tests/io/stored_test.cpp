// The files in tests/stored, which released versions wrote.
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "formula/design.hpp"
#include "support/stored_jobs.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

class Stored : public testing::Test {
 protected:
  /// Resuming writes to a checkpoint.
  [[nodiscard]] std::filesystem::path copy_of(const std::string& name) const {
    std::filesystem::copy(test_file("stored") / name, folder_.path());
    return folder_.path() / name;
  }

  static nlohmann::json json_in(const std::filesystem::path& path) {
    return nlohmann::json::parse(std::ifstream(path));
  }

  Context context_{{Device::cpu}};
  TempDir folder_;
};

TEST_F(Stored, FitsOpenWhole) {
  int opened = 0;
  for (const auto& file : std::filesystem::directory_iterator(test_file("stored"))) {
    if (!file.path().filename().string().starts_with("fit-")) continue;
    save_fit(load_fit(file), folder_.path() / "again");
    for (const auto& change :
         nlohmann::json::diff(json_in(file), json_in(folder_.path() / "again"))) {
      EXPECT_TRUE(change["op"] == "add" || change["path"] == "/version") << file << change;
    }
    ++opened;
  }
  EXPECT_GE(opened, 14);
}

// The order of q's parameters is part of the format.
TEST_F(Stored, EachFamilyStillGivesItsElbo) {
  const Model model = model_of("leuk.csv", kStoredModel);
  for (const std::string family : {"meanfield", "fullrank", "softplus", "symmetric", "lowrank",
                                   "student", "mixture", "flow"}) {
    const Fit saved = load_fit(test_file("stored/fit-1-" + family + ".json"));
    EXPECT_EQ(saved.model.observations.fingerprint, model.info().observations.fingerprint);
    const Estimate e = estimate(context_, model, saved.q);
    EXPECT_NEAR(e.value, saved.elbo.value,
                4 * std::hypot(e.standard_error, saved.elbo.standard_error))
        << family;
  }
}

TEST_F(Stored, ANetworkStillGivesItsLikelihood) {
  const Fit saved = load_fit(test_file("stored/fit-1-vae.json"));
  const Scores scores = score(context_, saved, read_table(data_file("leuk.csv")));
  const auto rows = static_cast<double>(scores.rows);
  const Figure& mean = scores.figures.at(0);
  EXPECT_NEAR(rows * mean.value, saved.log_evidence.value,
              4 * std::hypot(rows * mean.standard_error, saved.log_evidence.standard_error));
}

// Format 1 has no design, but that of a vae is rebuilt from its network.
TEST_F(Stored, ADesignIsStillThatOfItsCall) {
  for (const std::string file : {"fit-1-vae", "fit-2-vae", "fit-2-groups"}) {
    const Fit saved = load_fit(test_file("stored/" + file + ".json"));
    const Model model = model_of("leuk.csv", saved.model.call);
    const Table table = read_table(data_file("leuk.csv"));
    const detail::Design& design = *saved.model.design;
    const detail::Rows rows = design.new_rows(table.data());
    EXPECT_THAT(design.encode(table.data(), rows),
                testing::Pointwise(testing::DoubleNear(1e-12),
                                   model.info().design->encode(table.data(), rows)))
        << file;
  }
  EXPECT_EQ(load_fit(test_file("stored/fit-1-fullrank.json")).model.design, nullptr);
}

TEST_F(Stored, ASweepResumes) {
  const Sweep resumed = resume_stored_sweep(context_, copy_of("checkpoint-1"));
  EXPECT_EQ(resumed.resumed, 4);
  const Sweep fresh = resume_stored_sweep(context_, {});
  for (std::size_t i = 0; i < fresh.models.size(); ++i) {
    const Evidence& e = fresh.models[i].log_evidence;
    EXPECT_EQ(resumed.models.at(i).call, fresh.models[i].call);
    const Evidence& stored = resumed.models[i].log_evidence;
    EXPECT_NEAR(stored.value, e.value, 4 * std::hypot(stored.standard_error, e.standard_error));
  }
}

TEST_F(Stored, ASweepResumesBesideDatesUnitsAndBooleans) {
  const Sweep resumed =
      sweep_subsets(context_, read_table(test_file("faults/survey.csv")),
                    {"poisson(y ~ x * paid + factor(day) + factor(code), prior_scale=2)"},
                    {.target_error = 0.05, .checkpoint = copy_of("checkpoint-1-survey")});
  EXPECT_EQ(resumed.resumed, 20);
}

TEST_F(Stored, ASweepThatTookDatesAsLevelsResumesWithFactor) {
  const std::filesystem::path path = copy_of("checkpoint-1-dates");
  const std::uintmax_t size = file_size(path);
  EXPECT_THROW(sweep_subsets(context_, read_table(test_file("faults/survey.csv")),
                             {"poisson(y ~ day, prior_scale=2)"},
                             {.target_error = 0.05, .checkpoint = path}),
               InputError);
  EXPECT_EQ(file_size(path), size);
  const Sweep resumed = sweep_subsets(context_, read_table(test_file("faults/survey.csv")),
                                      {"poisson(y ~ factor(day), prior_scale=2)"},
                                      {.target_error = 0.05, .checkpoint = path});
  EXPECT_EQ(resumed.resumed, 2);
}

TEST_F(Stored, TrainingResumes) {
  for (const int version : {1, 2}) {
    const std::filesystem::path path = copy_of("training-" + std::to_string(version) + ".json");
    const std::vector<double> earlier = json_in(path)["trace"];
    // One round fewer than it holds, which a fresh start would not go past.
    EXPECT_EQ(resume_stored_training(context_, path, 1).trace, earlier);
    const Fit further = resume_stored_training(context_, path, 3);
    ASSERT_EQ(further.trace.size(), earlier.size() + 1);
    constexpr double kUnbrokenInFirstRelease = -7.403239035132046;
    EXPECT_NEAR(further.trace.back(),
                version == 1 ? kUnbrokenInFirstRelease
                             : resume_stored_training(context_, {}, 3).trace.back(),
                1e-6);
    EXPECT_EQ(json_in(path)["version"], version);
  }
}

}  // namespace
}  // namespace cuelbo::test
