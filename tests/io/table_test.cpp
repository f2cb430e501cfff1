#include "cuelbo/table.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "data/table_data.hpp"
#include "support/errors.hpp"

namespace cuelbo {
namespace {

using test::error_from;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Table, CopiesAreIndependentButShareColumns) {
  Table first;
  EXPECT_EQ(first.rows(), 0U);
  first.add_numbers("x", {1, 2});
  Table second = first;
  second.add_text("g", {"a", "b"});
  EXPECT_THAT(first.column_names(), ElementsAre("x"));
  EXPECT_THAT(second.column_names(), ElementsAre("x", "g"));
  EXPECT_EQ(second.rows(), 2U);
  EXPECT_EQ(&first.data().column("x"), &second.data().column("x"));
}

TEST(Table, RefusesABadColumnAndStaysAsItWas) {
  Table table;
  table.add_numbers("x", {1, 2});
  EXPECT_THAT(error_from([&] { table.add_numbers("y", {1}); }), HasSubstr("'y' has 1 values"));
  EXPECT_THAT(error_from([&] { table.add_text("x", {"a", "b"}); }), HasSubstr("already has"));
  EXPECT_THAT(error_from([&] { table.add_numbers("", {1, 2}); }), HasSubstr("needs a name"));
  EXPECT_THAT(table.column_names(), ElementsAre("x"));
}

TEST(Table, FieldsAreReadAsAFilesWouldBe) {
  Table table;
  table.add_fields("x", {" 1.5", "NA", "2e1"}).add_fields("g", {"a", "", "b"});
  table.add_fields("stray", {"1", "about 2", "3"});
  EXPECT_THAT(table.numbers("x"), ElementsAre(1.5, testing::IsNan(), 20));
  EXPECT_THAT(table.text("g"), ElementsAre("a", "", "b"));
  EXPECT_THAT(error_from([&] { return table.numbers("stray"); }),
              testing::AllOf(HasSubstr("row 2"), HasSubstr("about 2")));
}

TEST(Table, TextLevelsAreInByteOrder) {
  Table table;
  table.add_text("g", {"b", "é", "", "B", "a", "b"});
  const detail::Factor factor = table.data().column("g").text.value_or(detail::Factor());
  EXPECT_THAT(factor.levels, ElementsAre("B", "a", "b", "é"));
  EXPECT_THAT(factor.codes, ElementsAre(2, 3, detail::Factor::kMissing, 0, 1, 2));
}

TEST(Table, YesComesAfterNoInAnyLetterCase) {
  Table table;
  table.add_text("g", {"Yes", "no", "YES", "Yes"});
  const detail::Factor factor = table.data().column("g").text.value_or(detail::Factor());
  EXPECT_THAT(factor.levels, ElementsAre("no", "Yes"));
  EXPECT_THAT(factor.codes, ElementsAre(1, 0, 1, 1));
}

TEST(Table, SuggestsACloseNameOrListsTheColumns) {
  Table table;
  table.add_numbers("glu", {1}).add_text("type", {"a"});
  EXPECT_THAT(error_from([&] { return table.data().numbers("gul"); }),
              HasSubstr("did you mean 'glu'?"));
  EXPECT_THAT(error_from([&] { return table.data().numbers("weight"); }),
              HasSubstr("'glu', 'type'"));
  EXPECT_THAT(error_from([&] { return table.data().numbers("type"); }), HasSubstr("'a' is text"));
}

}  // namespace
}  // namespace cuelbo
