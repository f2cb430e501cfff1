#include <fmt/format.h>

#include "cli/program.hpp"
#include "support/gzip.hpp"

namespace cuelbo::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Scoring : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    std::ofstream out(file("train.csv"));
    out << "time,order_id,venue,a,b\n";
    const std::vector<double> x = Approximation::mean_field(1).draw(600, 1);
    for (std::size_t i = 0; i < 300; ++i)
      out << fmt::format("{},{},X,{},{}\n", i / 2, i * 7 % 300, x[i], x[i] + 0.1 * x[300 + i]);
    out.close();
    const Result result =
        run({"fit", file("train.csv"), "vae(., latent=1, hidden=0)", "--save", file("fit")});
    ASSERT_EQ(result.status, 0) << result.err;
    EXPECT_THAT(result.err, HasSubstr("add one by name to model it: 'time', 'order_id'"));
  }

  Result score(const std::string& contents, std::vector<std::string> more = {}) {
    std::ofstream(file("new.csv")) << contents;
    more.insert(more.begin(), {"score", file("new.csv"), "--q", file("fit"), "--json"});
    return run(more);
  }
};

TEST_F(Scoring, ColumnsAreMatchedByNameAndOthersPassThrough) {
  const auto plain = nlohmann::json::parse(score("a,b\n0.5,0.5\n1,-1\n").out);
  const Result moved = score("Orders\r\n\r\nid;b;score;a\r\n007;0,5;=1+1;0,5\r\n1.10;-1;-3;1\r\n",
                             {"--csv", file("out.csv"), "--false-alarms", "0.05"});
  const auto printed = nlohmann::json::parse(moved.out);
  EXPECT_EQ(printed["scores"], plain["scores"]);
  EXPECT_EQ(printed["alarms"], 1);
  EXPECT_EQ(printed["strangest"]["id"], nlohmann::json({"1.10", "007"}));
  const Table written = read_table(file("out.csv"));
  EXPECT_EQ(plain["scores"], written.numbers("score"));
  EXPECT_THAT(written.numbers("alarm"), ElementsAre(0, 1));
  std::stringstream text;
  text << std::ifstream(file("out.csv")).rdbuf();
  EXPECT_THAT(text.str(),
              testing::AllOf(HasSubstr(R"(1,"007","'=1+1",)"), HasSubstr(R"(2,"1.10","-3",)")));
}

TEST_F(Scoring, TakesCapitalsGzipAndOtherEncodings) {
  const auto plain = nlohmann::json::parse(score("a,b\n0.5,0.5\n1,-1\n").out);
  const Result other = score(gzipped("A B g\n0.5 0.5 x\n1 -1 \xE9\n"), {"--encoding", "latin1"});
  const auto printed = nlohmann::json::parse(other.out);
  EXPECT_EQ(printed["scores"], plain["scores"]);
  EXPECT_EQ(printed["strangest"]["g"][0], "é");
  EXPECT_FALSE(printed["strangest"].contains("A"));
}

TEST_F(Scoring, MissingColumnsAndValuesAreNamed) {
  const Result renamed = score("a,c\n1,2\n");
  EXPECT_EQ(renamed.status, 2);
  EXPECT_THAT(renamed.err, HasSubstr("lacks 1 of the fit's columns: 'b'"));
  EXPECT_THAT(score("a,b\n1,1\n2,NA\n").err, HasSubstr("column 'b', row 2 (line 3"));
  const auto kept = nlohmann::json::parse(score("a,b\nNA,1\n1,1\n2,NA\n", {"--drop-missing"}).out);
  EXPECT_THAT(kept["scores"], ElementsAre(nullptr, testing::Ne(nullptr), nullptr));
}

TEST_F(Scoring, ALongFileIsScoredInPartsAsItIsWhole) {
  std::string contents = "note,a,b\r\n";
  for (int i = 0; i < 30'000; ++i)
    contents += fmt::format("\"{:-<60}\r\nand, on\",{},{}\r\n", i, i % 7 * 0.25, i % 5 * 0.5);
  const auto printed =
      nlohmann::json::parse(score(contents, {"--k", "5", "--csv", file("out.csv")}).out);
  Context context({.device = Device::cpu, .threads = 1});
  const Scores whole =
      cuelbo::score(context, load_fit(file("fit")), read_table(file("new.csv")), {.k = 5});
  const Table written = read_table(file("out.csv"));
  ASSERT_EQ(written.rows(), 30'000);
  EXPECT_EQ(written.text("note"), whole.table.text("note"));
  EXPECT_THAT(written.numbers("score"),
              testing::Pointwise(testing::DoubleNear(1e-9), whole.table.numbers("score")));
  EXPECT_EQ(printed["strangest"]["row"], whole.strangest.numbers("row"));

  const Result late = score(contents + "x,1,one\r\n", {"--k", "5", "--csv", file("out.csv")});
  EXPECT_THAT(late.err, HasSubstr("column 'b', row 30001 (line 60002"));
  EXPECT_EQ(read_table(file("out.csv")).rows(), 30'000);
  EXPECT_THAT(score(contents + "Total,22498.75,30000\r\n", {"--k", "5"}).err,
              HasSubstr("is a row of totals"));
}

}  // namespace
}  // namespace cuelbo::test
