// Files and formulas that are easily misread. tests/faults holds them.
#include "cli/program.hpp"
#include "support/stored_jobs.hpp"

namespace cuelbo::test {
namespace {

using testing::ElementsAre;

class Files : public Program {
 protected:
  static std::string fault(const std::string& name) { return test_file("faults") / name; }

  [[nodiscard]] double evidence(const std::string& name, const std::string& call) const {
    return json({"fit", fault(name), call})["log_evidence"]["value"];
  }
};

TEST_F(Files, IdentifiersAreNotMerged) {
  const std::string data = fault("ids.csv");
  EXPECT_THAT(json({"fit", data, "gaussian(y ~ (1 | g))", "--max-samples",
                    "1024"})["tables"]["groups"]["g"],
              ElementsAre("1.1", "1.10", "1.2"));
  const nlohmann::json swept = json({"sweep", data, "gaussian(Y ~ .)", "--by", "G"});
  std::vector<std::string> groups;
  for (const auto& model : swept["models"]) groups.push_back(model["group"]);
  EXPECT_THAT(groups, ElementsAre("1.1", "1.10", "1.2"));
}

TEST_F(Files, GiveWhatTheirAuthorsMeant) {
  EXPECT_NEAR(evidence("months.csv", "gaussian(y ~ t)"), -174.58, 0.02);
  EXPECT_NEAR(evidence("spaces.dat", "gaussian(crop.yield ~ rain)"), -46.537, 0.02);
  EXPECT_NEAR(evidence("square.csv", "gaussian(y ~ x + I(x^2))"), -82.21, 0.02);
}

TEST_F(Files, AreRefusedWithTheirCause) {
  expect_refusal({"fit", fault("short_header.csv"), "normal(y)"}, "the header is short");
  expect_refusal({"fit", fault("square.csv"), "gaussian(y ~ x + x^2)"}, "I(x^2)");
  expect_refusal({"fit", fault("shuffled_dates.csv"), "volatility(price)"}, "not returns");
  expect_refusal({"fit", fault("ids.csv"), "normal(y)", "--encoding", "morse"}, "unknown encoding");
}

TEST_F(Files, SweepsTakeNamesInAnyLetterCase) {
  const std::string data = folder_.write("caps.csv", "Y,Z,X\n1,3,1\n3,1,2\n2,2,4\n5,0,5\n");
  EXPECT_EQ(json({"sweep", data, "gaussian(y ~ z + log(x))", "--force", "log(X)"})["models"].size(),
            2U);
  const auto repeated = json({"sweep", data, "gaussian(y ~ .)", "--responses", "y,z"});
  EXPECT_EQ(repeated["models"][1]["model"], "gaussian(z ~ X)");
}

TEST_F(Files, NewRowsMaySpellTheirColumnsAndLevelsInOtherWays) {
  const auto predicted = [&](const std::string& rows) {
    return json({"fit", fault("survey.csv"), "mlp(x ~ day + paid + factor(code), hidden=0)",
                 "--max-iterations", "1", "--max-samples", "1024", "--predict",
                 folder_.write("new.csv", rows)})["tables"]["predictions"]["fitted"];
  };
  const nlohmann::json plain = predicted("day,paid,code\n2020-02-15,TRUE,001\n");
  ASSERT_EQ(plain.size(), 1U);
  EXPECT_EQ(predicted("DAY,PAID,CODE\n15 Feb 2020,1,1\n"), plain);
}

}  // namespace
}  // namespace cuelbo::test
