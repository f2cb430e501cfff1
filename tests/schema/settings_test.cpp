// Properties that every row of the table of options must have.
#include "schema/settings.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "support/errors.hpp"

namespace cuelbo::schema {
namespace {

using testing::HasSubstr;

constexpr std::array kCommands{"fit",   "compare", "estimate", "variance",
                               "sweep", "score",   "weights"};
constexpr std::array kFrontEnds{FrontEnd::program, FrontEnd::c, FrontEnd::python};

template <class Visit>
void for_each_offer(const Visit& visit) {
  for (const char* command : kCommands) {
    for (const FrontEnd front_end : kFrontEnds) {
      SCOPED_TRACE(command);
      visit(scope_of(command), front_end, offered_options(scope_of(command), front_end));
    }
  }
}

TEST(OptionTable, HasDistinctNamesAndDefaultsInRange) {
  for_each_offer([](Scope /*scope*/, FrontEnd front_end, const std::vector<Option>& rows) {
    std::set<std::string_view> names;
    for (const Option& row : rows) {
      EXPECT_TRUE(names.insert(row.name).second) << row.name;
      EXPECT_NO_THROW(row.check(row.name));
      EXPECT_TRUE(front_end == FrontEnd::c || !row.help.empty()) << row.name;
    }
    for (const Option& row : rows)
      EXPECT_TRUE(row.need.name.empty() || names.contains(row.need.name)) << row.name;
  });
}

TEST(OptionTable, TakesTheEndsOfEachRangeAndNothingBeyond) {
  for_each_offer([](Scope scope, FrontEnd front_end, const std::vector<Option>& rows) {
    for (const Option& row : rows) {
      if (!row.range || !row.need.name.empty()) continue;
      const auto read = [&](double value) {
        const bool whole = row.member.type->kind == ValueKind::count;
        const std::string text = whole ? fmt::format("{:.0f}", value) : fmt::to_string(value);
        return read_settings(scope, front_end, {{std::string(row.name), text}});
      };
      const auto [low, high] = *row.range;
      for (const double end : {low, high}) EXPECT_NO_THROW(read(end)) << row.name;
      for (const double beyond : {low - 2 * std::abs(low) - 1, 1.5 * high + 1}) {
        EXPECT_THAT(test::error_from([&] { return read(beyond); }),
                    HasSubstr(spell(row.name, front_end) + " must be from"));
      }
    }
  });
}

TEST(OptionTable, LetsAFitterRefuseTheGroupsThatItDoesNotTake) {
  using detail::OptionGroup;
  FitOptions options{.seed = 7, .k = 8, .batch_rows = 5};
  options.training.warm_up = 0;
  const auto refusal = [&](const std::vector<OptionGroup>& taken) {
    return test::error_from([&] {
      detail::refuse_other_options(options, taken, "it");
      return 0;
    });
  };
  EXPECT_EQ(refusal({OptionGroup::training}), "it takes no batch_rows");
  EXPECT_EQ(refusal({OptionGroup::minibatches}), "it takes no warm_up");
  EXPECT_NO_THROW(
      detail::refuse_other_options(options, {OptionGroup::minibatches, OptionGroup::training}, ""));
}

}  // namespace
}  // namespace cuelbo::schema
