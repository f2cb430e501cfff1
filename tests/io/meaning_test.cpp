// Text that stands for numbers: dates, times, booleans and quantities.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <ctime>
#include <random>

#include "cuelbo/table.hpp"
#include "data/table_transfer.hpp"
#include "support/errors.hpp"

namespace cuelbo {
namespace {

using Fields = std::vector<std::string>;
using testing::HasSubstr;

std::vector<double> meant_by(const Fields& fields) {
  return Table().add_fields("x", fields).numbers("x");
}

std::string doubt_about(const Fields& fields) {
  return test::error_from([&] { return meant_by(fields); });
}

TEST(Times, AreDaysInEverySpelling) {
  // 2020 began 50 years and 12 leap days after 1970.
  constexpr double kNewYear = 50 * 365 + 12;
  for (const auto& [field, days] :
       std::vector<std::pair<std::string, double>>{{"2020-01-01", 0},
                                                   {"2020/3/1", 60},
                                                   {"01.02.2020", 31},
                                                   {"13/01/2020", 12},
                                                   {"1/13/2020", 12},
                                                   {"02jan2020", 1},
                                                   {"Thursday, January 2nd 2020", 1},
                                                   {"1 Sept 2020", 244},
                                                   {"2020-03", 60},
                                                   {"03/2020", 60},
                                                   {"Mar 2020", 60},
                                                   {"2020m3", 60},
                                                   {"2020Q2", 91},
                                                   {"Q4 2020", 274},
                                                   {"2020-W02", 5},
                                                   {"2020-01-01 06:00", 0.25},
                                                   {"20200102T060000Z", 1.25},
                                                   {"20200101T1800", 0.75},
                                                   {"2020_01_03", 2},
                                                   {"2020-01-01T18:00:00.000000000Z", 0.75},
                                                   {"2020-01-01 01:30+07:30", -0.25},
                                                   {"2020-01-01T00:00:00-0600", 0.25},
                                                   {"1/13/2020 12:00:00 AM", 12},
                                                   {"1/13/2020 6:00 pm", 12.75},
                                                   {"01JAN2020:24:00:00", 1},
                                                   {"08:15", 8.25 / 24 - kNewYear}}) {
    EXPECT_THAT(meant_by({field, "NA", "."}),
                testing::ElementsAre(testing::DoubleNear(kNewYear + days, 1e-9), testing::IsNan(),
                                     testing::IsNan()))
        << field;
  }
}

TEST(Times, AgreeWithTheCLibrarysCalendar) {
  std::mt19937 random(1);
  for (const char* format : {"%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p",
                             "%a, %d %b %Y %H:%M:%S GMT", "%d.%m.%Y %H:%M:%S"}) {
    Fields fields;
    std::vector<double> days;
    for (int i = 0; i < 200; ++i) {
      const std::time_t seconds = 2 * static_cast<std::time_t>(random()) - 4'000'000'000;
      std::tm parts{};
      std::array<char, 64> text{};
      fields.emplace_back(
          text.data(), std::strftime(text.data(), text.size(), format, gmtime_r(&seconds, &parts)));
      days.push_back(static_cast<double>(seconds) / 86400);
    }
    EXPECT_THAT(meant_by(fields), testing::Pointwise(testing::DoubleNear(1e-9), days)) << format;
  }
}

TEST(Times, AreNotGuessedAt) {
  for (const auto& [fields, cause] : std::vector<std::pair<Fields, std::string>>{
           {{"01/01/2020", "03/04/2020"}, "row 2: '03/04/2020' is an ambiguous date"},
           {{"13/01/2020", "14/01/2020", "01/15/2020"}, "row 3: '01/15/2020' is not a date"},
           {{"2021-02-28", "2021-02-29", "2021-03-01"}, "row 2: '2021-02-29' is not a date"},
           {{"2021-02-28", "soon", "2021-03-01"}, "'soon' is not a date"},
           {{"15/2/21", "16/2/21"}, "no year of four digits"},
           {{"Jan-21", "Feb-21"}, "no year of four digits"},
           {{"2009-10", "2010-11"}, "a season"},
           {{"2020-01-01 00:00Z", "2020-01-01 01:00"}, "has no time zone"},
           {{"2020-01-01 10:00 EST"}, "a form that cannot be read"},
           {{"75:30", "10:15"}, "not a time of day"}}) {
    EXPECT_THAT(doubt_about(fields), HasSubstr(cause));
  }
}

TEST(Times, KeepTheirTextAndYieldToListedLevels) {
  const Fields days{"31.12.1999", "01.01.2000"};
  Table table;
  table.add_fields("read", days).add_text("listed", days, days);
  EXPECT_EQ(table.text("read"), days);
  EXPECT_EQ(detail::spelled_fields(table, "read"), days);
  EXPECT_THAT(test::error_from([&] { return table.numbers("listed"); }), HasSubstr("is text"));
}

TEST(Quantities, AreNumbersIfTheyShareAUnit) {
  EXPECT_EQ(meant_by({"72 kg", "-1.5kg"}), std::vector<double>({72, -1.5}));
  EXPECT_EQ(meant_by({"EUR 2,5", "EUR 3"}), std::vector<double>({2.5, 3}));
  EXPECT_THAT(doubt_about({"72 kg", "150 lb", "80 kg"}),
              HasSubstr("'150 lb' is not a number with the unit 'kg'"));
  EXPECT_THAT(doubt_about({"1,234 kg", "5 kg"}), HasSubstr("may separate thousands"));
  Fields heights;
  for (int i = 0; i < 24; ++i) heights.push_back(fmt::format("{} ft {} in", 5 + i / 12, i % 12));
  EXPECT_THAT(doubt_about(heights), HasSubstr("looks like a measurement"));
}

TEST(Labels, ThatHoldDigitsStayText) {
  for (const Fields& fields : std::vector<Fields>{{"1st", "2nd", "3rd", "4th", "5th"},
                                                  {"1A", "2A", "1B", "2B"},
                                                  {"18-24", "25-34", "65+"},
                                                  {"1 low", "2 high"},
                                                  {"1001-01", "1001-02"},
                                                  {"Q1", "Q2"},
                                                  {"May", "June"},
                                                  {"1D3", "2D4"},
                                                  {"yes", "no"}}) {
    EXPECT_THAT(doubt_about(fields), HasSubstr("is text, but a number is needed")) << fields[0];
  }
}

TEST(Booleans, AreZeroAndOne) {
  EXPECT_EQ(meant_by({"True", "FALSE", "true"}), std::vector<double>({1.0, 0.0, 1.0}));
  EXPECT_EQ(meant_by({"F", "T"}), std::vector<double>({0.0, 1.0}));
}

TEST(OtherPrograms, SpellNumbersAndGapsInTheirOwnWays) {
  EXPECT_EQ(meant_by({"1.0D+03", "-2.5d-1", "3.D0", "4"}),
            std::vector<double>({1000, -0.25, 3, 4}));
  EXPECT_THAT(meant_by({".", ".", "2"}),
              testing::ElementsAre(testing::IsNan(), testing::IsNan(), 2));
  const auto text_of = [](const Fields& fields) {
    return Table().add_fields("g", fields).text("g");
  };
  EXPECT_EQ(text_of({"a", ".", "b"}), Fields({"a", "", "b"}));
  EXPECT_EQ(text_of({"well", ",", "no", "."}), Fields({"well", ",", "no", "."}));
}

}  // namespace
}  // namespace cuelbo
