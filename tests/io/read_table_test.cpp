#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "cuelbo/table.hpp"
#include "data/table_data.hpp"
#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo {
namespace {

using namespace std::string_literals;
using test::error_from;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

Table read(std::string_view text) {
  const test::TempDir dir;
  return read_table(dir.write("data.csv", text));
}

std::vector<double> numbers(std::string_view text, std::string_view column = "x") {
  return read(text).data().numbers(column);
}

std::vector<std::string> words(const Table& table, std::string_view column) {
  const detail::Factor factor = table.data().column(column).text.value_or(detail::Factor());
  std::vector<std::string> values;
  values.reserve(factor.codes.size());
  for (const auto code : factor.codes) {
    values.push_back(code == detail::Factor::kMissing ? "" : factor.levels[code]);
  }
  return values;
}

std::string complaint(std::string_view text) {
  return error_from([&] { return numbers(text); });
}

TEST(ReadTable, ReadsPima) {
  const Table table = read_table(test::data_file("pima.csv"));
  EXPECT_EQ(table.rows(), 532U);
  EXPECT_THAT(table.column_names(),
              ElementsAre("npreg", "glu", "bp", "skin", "bmi", "ped", "age", "type"));
  EXPECT_EQ(table.data().numbers("ped")[1], 0.163);
  EXPECT_EQ(std::ranges::count(words(table, "type"), "Yes"), 177);
}

TEST(ReadTable, EveryDialectGivesTheSameTable) {
  for (const char* text : {
           "x,g,é\n1.5,a,3\n-2,b,4\n",
           "x,g,é\n1.5,a,3\n-2,b,4",
           "x;g;é\n1,5;a;3\n-2;b;4\n",
           "x\tg\té\n1.5\ta\t3\n-2\tb\t4\n",
           "\xEF\xBB\xBFx,g,é\r\n1.5,a,3\r\n-2,b,4\r\n",
           "x,g,é\r1.5,a,3\r-2,b,4\r",
           "\"x\",\"g\",\"é\"\n\"1.5\",\"a\",\"3\"\n\"-2\",\"b\",\"4\"\n",
           "\"\",\"x\",\"g\",\"é\"\n\"1\",1.5,\"a\",3\n\"2\",-2,\"b\",4\n",
           "\"x\",\"g\",\"é\"\n\"7\",1.5,\"a\",3\n\"2\",-2,\"b\",4\n",
           "x\tg\té\n1\t1.5\ta\t3\n2\t-2\tb\t4\n",
           "\nx,g,é\n\n1.5,a,3\n  \n-2,b,4\n,,\n",
           "x,g,é,,\n1.5,a,3,,\n-2,b,4,,\n",
           "x,g,é\n1.5,a,3,\n-2,b,4,\n",
           "Survey, 2024\nx,g,é\n1.5,a,3\n-2,b,4\n",
           "\"Big\" survey\nx,g,é\n1.5,a,3\n-2,b,4\n",
           "Survey,,\n,,\nx,g,é\n1.5,a,3\n-2,b,4\n",
           "One, two, three\n\nx,g,é\n1.5,a,3\n-2,b,4\n",
           "# one, two, three\n# four; five\nx,g,é\n1.5,a,3\n-2,b,4\n",
           "# x,g,é\n1.5,a,3\n-2,b,4\n",
           "sep=;\nx;g;é\n1,5;a;3\n-2;b;4\n",
           "x g é\n1.5 a 3\n-2 b 4\n",
           "x g é\n1,5 a 3\n-2 b 4\n",
           "\"x\" \"g\" \"é\"\n\"one, or so\" 1.5 \"a\" 3\n\"two\" -2 \"b\" 4\n",
           "# A note on it\n# x g é\n1.5e+00 a 3.0e+00\n-2.0e+00 b 4.0e+00\n# The end\n",
           "# x,g,é\n1.5 a 3\n-2 b 4\n",
           "# x g é\n1.5\ta\t3\n-2\tb\t4\n",
           "x\t\tg\té\n1.5\ta\t3\n-2\t\tb\t4\n",
           " x g é\n   0.15D+01 a     3   \n  -2.000E+000 b     4   \n",
           "Survey\n\n     x  g  é\n  ----  -  -\n0  1.5  a  3\n1 -2.0  b  4\n",
           "A big survey\nx, g, é\n1.5, a, 3\n-2, b, 4\n",
           "```csv\nx,g,é\n1.5,a,3\n-2,b,4\n```\n",
           " x , g ,é\u00A0\n +15e-1 , \" a\" , 3.0\n-2 ,b , 4\n",
       }) {
    SCOPED_TRACE(text);
    const Table table = read(text);
    ASSERT_THAT(table.column_names(), ElementsAre("x", "g", "é"));
    EXPECT_THAT(table.data().numbers("x"), ElementsAre(1.5, -2));
    EXPECT_THAT(words(table, "g"), ElementsAre("a", "b"));
    EXPECT_THAT(table.data().numbers("é"), ElementsAre(3, 4));
  }
}

TEST(ReadTable, TellsOneColumnFromTwo) {
  EXPECT_THAT(numbers("x\n1,5\n2,25\n"), ElementsAre(1.5, 2.25));
  EXPECT_THAT(numbers("# one, two\nx\n1,5\n2\n"), ElementsAre(1.5, 2));
  EXPECT_THAT(numbers("Title\n\nx\n1.5\n2\n"), ElementsAre(1.5, 2));
  EXPECT_THAT(numbers("\"x\"\n\"1\",5\n\"2\",25\n"), ElementsAre(5, 25));
  EXPECT_THAT(numbers("Title; more\nx,y\n1,5\n2,25\n"), ElementsAre(1, 2));
  EXPECT_THAT(numbers("# x,y\n1,5\n2,25\n"), ElementsAre(1, 2));
}

TEST(ReadTable, AcceptsNumbersAsNames) {
  EXPECT_THAT(numbers("Title\nland,2019,2020\na,1,2\n", "2020"), ElementsAre(2));
  EXPECT_THAT(numbers("0,1\n5,6\n", "1"), ElementsAre(6));
}

TEST(ReadTable, KnowsMissingAndInfiniteValues) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_THAT(numbers("x,y\nNA,1\n,1\n2,1\nNaN,1\nN/A,1\n-Inf,1\n"),
              ElementsAre(IsNan(), IsNan(), 2, IsNan(), IsNan(), -kInfinity));
  EXPECT_THAT(words(read("g,y\nNA,1\nNa,1\n,1\n"), "g"), ElementsAre("", "Na", ""));
}

TEST(ReadTable, KeepsTextAsWritten) {
  EXPECT_THAT(words(read("g,y\n007,1\n\"a,\"\"b\"\"\nc\",1\n5'10\",1\nd,1\n"), "g"),
              ElementsAre("007", "a,\"b\"\nc", "5'10\"", "d"));
}

TEST(ReadTable, AStrayWordMattersOnlyInAColumnThatIsUsed) {
  const std::string text = "Title\nx,y\n1,\"a\nb\"\n\noops,c\n3,d\n";
  EXPECT_EQ(words(read(text), "y").size(), 3U);
  EXPECT_THAT(complaint(text),
              AllOf(HasSubstr("column 'x', row 2 (line 6 of"), HasSubstr("'oops'")));
  EXPECT_THAT(complaint("x\n?\n?\n1\n"), HasSubstr("'?' is not a number"));
}

TEST(ReadTable, DoesNotGuessAtNumbers) {
  EXPECT_THAT(complaint("x,y\n5,1\n\"1,234\",2\n"),
              AllOf(HasSubstr("line 3"), HasSubstr("'1,234'")));
  EXPECT_THAT(complaint("x;y\n1.234;2,5\n"), HasSubstr("decimals or thousands"));
  EXPECT_THAT(complaint("x;y\n1.5;1\n2,5;1\n"), HasSubstr("different marks"));
  EXPECT_THAT(complaint("x\n12%\n15%\n"), HasSubstr("'12%' cannot be read"));
  EXPECT_THAT(complaint("x\n1e999\n"), HasSubstr("'1e999' cannot be read"));
  EXPECT_THAT(numbers("x;y\n1,234;2,5\n"), ElementsAre(1.234));
  EXPECT_THAT(numbers("x;y\n1.234;2.5\n"), ElementsAre(1.234));
}

TEST(ReadTable, NamesTheLineOfABrokenStructure) {
  EXPECT_THAT(complaint("x,y\n1,2\n3\n"), AllOf(HasSubstr("line 3"), HasSubstr("has 1 field,")));
  EXPECT_THAT(complaint("x,y\n1,2\n3,4,5\n6,7\n"),
              AllOf(HasSubstr("line 3"), HasSubstr("3 fields")));
  EXPECT_THAT(complaint("x,y\n9,2,5\n3,4,5\n"), AllOf(HasSubstr("line 2"), HasSubstr("3 fields")));
  EXPECT_THAT(complaint("x,y\na,2,5,3,5\nb,4,5,1,5\n"), HasSubstr("5 fields"));
  EXPECT_THAT(complaint("g,x\n\"a,1\nb,2\n\"c\",3\n"),
              AllOf(HasSubstr("line 2"), HasSubstr("quote")));
  EXPECT_THAT(complaint("x,g\n1,a\n2,\"b\n"), AllOf(HasSubstr("line 3"), HasSubstr("quote")));
  EXPECT_THAT(complaint("x,y,x\n1,2,3\n"), HasSubstr("both column 1 and column 3 'x'"));
  EXPECT_THAT(complaint("x,,y\n1,2,3\n"), HasSubstr("no name for column 2"));
  EXPECT_THAT(complaint("g,x\na,1\nb,2\nTotal,3\n"), HasSubstr("row of totals"));
  EXPECT_THAT(complaint("x|y\n1|2\n"), HasSubstr("commas, semicolons or tabs"));
  EXPECT_THAT(complaint("x y z\n1 2 3\n4 5\n6 7 8\n"), HasSubstr("line 3"));
  EXPECT_THAT(complaint("1 2\n3 4\n"), HasSubstr("no header"));
}

TEST(ReadTable, ColumnsNeverShiftUnderAShortHeader) {
  for (const char* text :
       {"t,x\n2000,5,6\n2001,7,8\n", "t x\n2 5 6\n3 7 8\n", "t,x\n1,5,6\n3,7,8\n",
        "t,x\na,5,6\nb,7,8\n", "\"t\",\"x\"\n\"9\",\"5\",\"6\"\n"}) {
    EXPECT_THAT(complaint(text), HasSubstr("the header is short")) << text;
  }
}

TEST(ReadTable, BlanksInsideOneColumnSplitNothing) {
  for (const char* text : {"x\n2020-01-01 08:00\n2020-01-02 09:00\n", "x\n2 Jan 2020\n3 Feb 2021\n",
                           "x\n72 kg\n80 kg\n", "x\nthe cat sat\nthe dog ran\n"}) {
    EXPECT_THAT(read(text).column_names(), ElementsAre("x")) << text;
  }
  EXPECT_THAT(numbers("\"x\"\n\"1\" 0.5\n\"2\" 7\n"), ElementsAre(0.5, 7));
  EXPECT_THAT(words(read("\"g\" \"x\"\n\"a \\\"b\\\" c\" 1\n"), "g"), ElementsAre("a \"b\" c"));
}

TEST(ReadTable, ANameMatchesInAnyLetterCaseIfOneColumnFits) {
  const std::string text = "RAIN,ΔT,ab,AB\n1,2,3,4\n";
  EXPECT_THAT(numbers(text, "rain"), ElementsAre(1));
  EXPECT_THAT(numbers(text, "δt"), ElementsAre(2));
  EXPECT_THAT(numbers(text, "AB"), ElementsAre(4));
  EXPECT_THAT(error_from([&] { return numbers(text, "Ab"); }), HasSubstr("both 'ab' and 'AB'"));
}

TEST(ReadTable, RefusesALastRowThatSummarisesTheOthers) {
  for (const char* last : {"Total,7,60", "All,7,60", "SUM:,7,", "Average,2.333,20", ",7,60"}) {
    EXPECT_THAT(complaint("g,x,y\na,1,10\nb,2,20\nc,4,30\n"s + last), HasSubstr("line 5 of"))
        << last;
  }
  // A level that has such a name, and rows that only happen to add up.
  EXPECT_THAT(numbers("g,x\nlow,1\naverage,2\nhigh,3\naverage,2\n"), ElementsAre(1, 2, 3, 2));
  EXPECT_THAT(numbers("g,x\na,1\nb,2\nAll,9\n"), ElementsAre(1, 2, 9));
  EXPECT_THAT(numbers("x,y\n1,2\n2,4\n3,6\n"), ElementsAre(1, 2, 3));
}

TEST(ReadTable, ReadsATypesetMinusSign) {
  EXPECT_THAT(numbers("x\n\u22121.5\n2\n"), ElementsAre(-1.5, 2));
  EXPECT_THAT(complaint("x\n1\n2\n\u2212\u22121\n"), HasSubstr("row 3"));
}

TEST(ReadTable, ExplainsAFileWithNoTable) {
  const test::TempDir dir;
  EXPECT_THAT(error_from([&] { return read_table(dir.path() / "none.csv"); }),
              HasSubstr("none.csv: No such file"));
  EXPECT_THAT(error_from([&] { return read_table(dir.path()); }), HasSubstr("Is a directory"));
  EXPECT_THAT(complaint(""), HasSubstr("is empty"));
  EXPECT_THAT(complaint("x,y\n"), HasSubstr("no rows"));
  EXPECT_THAT(complaint("1,2\n3,4\n"), HasSubstr("no header"));
  EXPECT_THAT(complaint("x\ncaf\xE9\n"), HasSubstr("not UTF-8 text: line 2"));
  EXPECT_THAT(complaint("\xFF\xFEx\0\n\0"s), HasSubstr("not UTF-8"));
  EXPECT_THAT(complaint("PK\x03\x04\x14\0"s), HasSubstr("not UTF-8"));
}

TEST(ReadTable, ADashIsStandardInput) {
  const test::TempDir dir;
  ASSERT_NE(std::freopen(dir.write("in.csv", "x\n4\n").c_str(), "rb", stdin), nullptr);
  EXPECT_THAT(read_table("-").data().numbers("x"), ElementsAre(4));
}

TEST(ReadTable, RandomTablesSurviveRandomDialects) {
  std::mt19937 random(1);
  const auto pick = [&](const std::vector<std::string>& from) {
    return from[random() % from.size()];
  };
  for (int trial = 0; trial < 200; ++trial) {
    const std::string separator = pick({",", ";", "\t", "  "});
    const std::string line_end = pick({"\n", "\r\n", "\r", "\n\n"});
    const std::string row_end = pick({"", separator}) + line_end;
    const bool decimal_comma = separator != "," && random() % 2 == 0;
    std::string text = pick({"", "\xEF\xBB\xBF"}) + pick({"", "Title\n", "# a, b; c\n"});
    text.append("x").append(separator).append("g").append(row_end);

    std::vector<double> x(1 + random() % 300);
    std::vector<std::string> g;
    for (double& value : x) {
      value = static_cast<double>(random() % 100'000) / 64 - 500;
      std::string field = std::to_string(value);
      if (decimal_comma) std::ranges::replace(field, '.', ',');
      g.push_back(pick({"a", "b,c", "d;e", "f\tg", separator == "  " ? "h i" : "h\ni", "ü"}));
      text.append(field).append(separator).append("\"").append(g.back()).append("\"").append(
          row_end);
    }
    SCOPED_TRACE(text);
    const Table table = read(text);
    ASSERT_EQ(table.data().numbers("x"), x);
    ASSERT_EQ(words(table, "g"), g);
  }
}

TEST(ReadTable, RandomTextIsReadWholeOrRefused) {
  const std::vector<std::string> pieces = {"a",  "b",  "1",  "2.5", ",", ",",  ";", "\t",
                                           "\n", "\n", "\"", " ",   "#", "NA", "-"};
  std::mt19937 random(2);
  int accepted = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text;
    for (auto n = random() % 16; n > 0; --n) text += pieces[random() % pieces.size()];
    try {
      const Table table = read(text);
      ASSERT_GT(table.rows(), 0U) << text;
      for (const auto& column : table.data().columns)
        ASSERT_EQ(column->size(), table.rows()) << text;
      ++accepted;
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), HasSubstr("data.csv")) << text;
    }
  }
  EXPECT_GT(accepted, 50);
}

}  // namespace
}  // namespace cuelbo
