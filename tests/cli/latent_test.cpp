#include "cli/program.hpp"

namespace cuelbo::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using LatentProgram = Program;

TEST_F(LatentProgram, LabelsPassThroughAsTheyWereWritten) {
  std::ofstream(file("in.csv")) << "day;iso;stamp;note;volume;regime;r\n"
                                   "30.12.1999;1999-12-30;19991230;=1+1;5;a;0,5\n"
                                   "31.12.1999;1999-12-31;19991231;;9;b;NA\n"
                                   "03.01.2000;2000-01-03;20000103;\"x, y\";2;c;-2,25\n"
                                   "04.01.2000;2000-01-04;20000104;z;7;d;0\n";
  const Result result = run({"fit", file("in.csv"),
                             "regimes(r, means=c(0, 0), sds=c(1, 2), transition=c(.9, .1, .1, .9))",
                             "--drop-missing", "--csv", file("out.csv"), "--save", file("fit")});
  ASSERT_EQ(result.status, 0) << result.err;
  const Table written = read_table(file("out.csv"));
  EXPECT_THAT(written.column_names(), ElementsAre("row", "day", "iso", "stamp", "note",
                                                  "regime_input", "regime", "p1", "p2"));
  EXPECT_THAT(written.numbers("row"), ElementsAre(1, 3, 4));
  EXPECT_THAT(written.numbers("stamp"), ElementsAre(19991230, 20000103, 20000104));
  EXPECT_THAT(written.text("note"), ElementsAre("'=1+1", "x, y", "z"));
  const Fit saved = load_fit(file("fit"));
  EXPECT_THAT(saved.table("rows").text("day"),
              ElementsAre("30.12.1999", "03.01.2000", "04.01.2000"));
  EXPECT_EQ(saved.table("rows").numbers("p1"), written.numbers("p1"));
}

TEST_F(LatentProgram, CodesKeepTheirSpelling) {
  std::ofstream out(file("in.csv"));
  out << "month,day,account,y,loss\n";
  for (int i = 1; i <= 12; ++i) {
    const std::string two = (i < 10 ? "0" : "") + std::to_string(i);
    out << "1990." << two << ",01" << two << "1990,1234567890123456789" << i % 3 << ',' << i * i % 7
        << ",(" << i << ".5)\n";
  }
  out.close();
  const nlohmann::json rows = json({"fit", file("in.csv"), "mixture(y, k=1)"})["tables"]["rows"];
  EXPECT_EQ(rows["month"][9], "1990.10");
  EXPECT_EQ(rows["day"][1], "01021990");
  EXPECT_THAT(json({"fit", file("in.csv"), "poisson(y ~ (1 | account))", "--max-samples",
                    "1024"})["tables"]["groups"]["account"],
              ElementsAre("12345678901234567890", "12345678901234567891", "12345678901234567892"));
  EXPECT_THAT(run({"fit", file("in.csv"), "poisson(y ~ loss)"}).err,
              HasSubstr("'(1.5)' cannot be read as a number"));
  EXPECT_THAT(run({"estimate", file("in.csv"), "gaussian(y ~ 1)", "--probabilities", ".6,.4"}).err,
              HasSubstr("are continuous"));
}

TEST_F(LatentProgram, EveryKindOfFitIsSavedWhole) {
  for (const auto& [data, call] : {std::pair{"newcomb", "normal(y)"},
                                   {"faithful", "mixture(., max_k=3)"},
                                   {"mcycle", "gp(accel ~ times, inducing=8)"},
                                   {"two_outcomes", "discrete(joint ~ z)"},
                                   {"quine", "poisson(Days ~ (1 | Age))"},
                                   {"stackloss", "topics(., k=2)"},
                                   {"newcomb", "volatility(y)"}}) {
    nlohmann::json printed = json({"fit", data_file(std::string(data) + ".csv"), call,
                                   "--max-samples", "2048", "--save", file("fit")});
    for (const char* key : {"format", "precision", "seed", "seconds"}) printed.erase(key);
    EXPECT_EQ(nlohmann::json::parse(to_json(load_fit(file("fit")))), printed) << call;
  }
}

TEST_F(LatentProgram, TheTutorialShowsTheIdentity) {
  const Result result = run({"estimate", data_file("two_outcomes.csv"), "discrete(joint)",
                             "--probabilities", "0.6,0.4", "--gradient", "exact"});
  for (const char* figure : {"-1.0209", "0.1046", "-0.9163", "0.235399"})
    EXPECT_THAT(result.out, HasSubstr(figure));
}

TEST_F(LatentProgram, ResultsNeverOverwriteInputsAndMissingTablesAreNamed) {
  const std::string faithful = data_file("faithful.csv");
  std::ofstream(file("new.csv")) << "waiting\n60\n";
  expect_refusal({"fit", faithful, "gp(eruptions ~ waiting)", "--predict", file("new.csv"), "--csv",
                  file("new.csv")},
                 "names it too");
  expect_refusal(
      {"fit", faithful, "mixture(., k=2)", "--csv", file("out.csv"), "--table", "component"},
      "did you mean 'components'");
  expect_refusal({"fit", faithful, "gaussian(waiting ~ 1)", "--csv", file("out.csv")},
                 "has no tables");
}

}  // namespace
}  // namespace cuelbo::test
