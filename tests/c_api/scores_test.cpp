#include "c_api/shorthands.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test::c {
namespace {

TEST(CApiScores, GiveTheBitsOfCpp) {
  const TempDir folder;
  const std::filesystem::path saved = folder.path() / "fit.json";
  const std::filesystem::path written = folder.path() / "scores.csv";
  const std::filesystem::path file = data_file("pima.csv");
  Context context({Device::cpu});
  save_fit(fit(context, model_of("pima.csv", "vae(glu + bmi, latent=1, hidden=0)"),
               {.max_iterations = 2, .training = {.round_steps = 5}}),
           saved);
  const Scores expected =
      score(context, load_fit(saved), read_table(file), {.k = 16, .seed = 3, .top = 2});

  const auto c_fit = run(cuelbo_fit_load, saved.c_str());
  const auto chosen = options({{"k", "16"}, {"seed", "3"}, {"top", "2"}});
  const auto scores = run(cuelbo_score, cpu(), c_fit, pima_table(), chosen);
  EXPECT_THAT(numbers(scores, "table.score"),
              testing::ElementsAreArray(expected.table.numbers("score")));
  EXPECT_EQ(text(scores, "table.column1", 5), expected.table.text("column1")[5]);
  EXPECT_EQ(number(scores, "threshold"), expected.threshold);

  succeed(cuelbo_options_set_text(chosen, "encoding", "windows-1252"));
  succeed(cuelbo_options_set_text(chosen, "csv", written.c_str()));
  EXPECT_THAT(
      numbers(run(cuelbo_score_file, cpu(), c_fit, file.c_str(), chosen), "strangest.score"),
      testing::ElementsAreArray(expected.strangest.numbers("score")));
  EXPECT_EQ(read_table(written).rows(), expected.table.rows());

  EXPECT_THAT(attempt(cuelbo_score, cpu(), c_fit, pima_table(), chosen), refused("'encoding'"));
  EXPECT_THAT(attempt(cuelbo_score, cpu(), scores, pima_table(), nullptr), refused("not a fit"));
  EXPECT_THAT(attempt(cuelbo_score_file, cpu(), c_fit, nullptr, nullptr), refused("path is null"));
}

}  // namespace
}  // namespace cuelbo::test::c
