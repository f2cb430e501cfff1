#include "data/meaning.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "data/times.hpp"
#include "data/units.hpp"

namespace cuelbo::detail {
namespace {

/// A column's text, which is judged once for each distinct value.
class Levels {
 public:
  explicit Levels(const Factor& factor) : factor_(factor), counts_(factor.counts()) {
    for (const std::size_t count : counts_) rows_ += count;
  }

  [[nodiscard]] std::size_t size() const { return counts_.size(); }
  [[nodiscard]] const std::string& operator[](std::size_t j) const { return factor_.levels[j]; }
  [[nodiscard]] std::string quoted(std::size_t j) const { return in_quotes(factor_.levels[j]); }

  template <class Test>
  [[nodiscard]] std::size_t rows_where(const Test& test) const {
    std::size_t rows = 0;
    for (std::size_t j = 0; j < size(); ++j) rows += test(j) ? counts_[j] : 0;
    return rows;
  }
  /// Whether it holds in over half of the rows that have a value.
  template <class Test>
  [[nodiscard]] bool mostly(const Test& test) const {
    return 2 * rows_where(test) > rows_;
  }
  /// The level of the first row for which it holds.
  template <class Test>
  [[nodiscard]] std::optional<std::size_t> first(const Test& test) const {
    const auto found = std::ranges::find_if(
        factor_.codes, [&](std::uint32_t code) { return code != Factor::kMissing && test(code); });
    return found == factor_.codes.end() ? std::nullopt : std::optional<std::size_t>(*found);
  }
  template <class Value>
  [[nodiscard]] std::vector<double> by_row(const Value& value_of) const {
    std::vector<double> values(factor_.codes.size());
    std::ranges::transform(factor_.codes, values.begin(), [&](std::uint32_t code) -> double {
      return code == Factor::kMissing ? std::numeric_limits<double>::quiet_NaN() : value_of(code);
    });
    return values;
  }
  /// Blames the first row of level `j`. The problem follows its text.
  [[nodiscard]] TextMeaning flawed(TextMeaning::Kind kind, std::size_t j,
                                   std::string_view problem) const {
    const auto row = std::ranges::find(factor_.codes, j) - factor_.codes.begin();
    Flaw flaw{.row = static_cast<std::size_t>(row),
              .problem = fmt::format("{} {}", quoted(j), problem)};
    return {.kind = kind, .flaw = std::move(flaw)};
  }

 private:
  const Factor& factor_;
  std::vector<std::size_t> counts_;
  std::size_t rows_ = 0;
};

std::optional<TextMeaning> as_booleans(const Levels& levels) {
  for (std::size_t j = 0; j < levels.size(); ++j) {
    if (!boolean_of(levels[j])) return std::nullopt;
  }
  // One letter alone could stand for anything.
  if (levels.size() == 1 && levels[0].size() == 1) return std::nullopt;
  const auto value_of = [&](std::size_t j) { return boolean_of(levels[j]) == true ? 1.0 : 0.0; };
  return TextMeaning{.kind = TextMeaning::Kind::booleans, .numbers = levels.by_row(value_of)};
}

/// Such as 2010-11, which is a month as well.
bool could_be_season(const std::string& text) {
  const auto two_digits = [&](std::size_t at) {
    return 10 * (text[at] - '0') + text[at + 1] - '0';
  };
  return text.size() == 7 && (text[4] == '-' || text[4] == '/') &&
         std::ranges::count_if(text, is_digit) == 6 && two_digits(5) == two_digits(2) + 1;
}

class TimeColumn {
 public:
  explicit TimeColumn(const Levels& levels) : levels_(levels) {
    TimeReader reader;
    times_.reserve(levels.size());
    for (std::size_t j = 0; j < levels.size(); ++j) times_.push_back(reader.read(levels[j]));
  }

  [[nodiscard]] std::optional<TextMeaning> meaning() const {
    if (!levels_.mostly([&](std::size_t j) { return times_[j].has_value(); })) return std::nullopt;
    const bool dated =
        levels_.mostly([&](std::size_t j) { return times_[j].value_or(Time()).has_date; });
    const TextMeaning::Kind kind =
        dated ? TextMeaning::Kind::dates : TextMeaning::Kind::times_of_day;

    std::array<std::size_t, kDateOrders> faults{};
    for (std::size_t order = 0; order < kDateOrders; ++order)
      faults[order] = levels_.rows_where([&](std::size_t j) { return !fits(j, order, dated); });
    const auto best = static_cast<std::size_t>(std::ranges::min_element(faults) - faults.begin());
    if (const auto stray = levels_.first([&](std::size_t j) { return !fits(j, best, dated); })) {
      if (!levels_.first([&](std::size_t j) { return fits(j, best, dated); })) {
        return levels_.flawed(
            kind, *stray, "is a time in a form that cannot be read; write it as 2020-01-31 08:15");
      }
      return levels_.flawed(
          kind, *stray,
          dated
              ? "is not a date as the rest of the column is; write it as 2020-01-31 or "
                "2020-01-31 08:15+01:00, or write NA if it is missing"
              : "is not a time of day, such as 08:15; correct it, or give a duration as a number");
    }

    std::vector<std::vector<double>> readings;
    std::optional<std::size_t> disputed;
    for (std::size_t order = best; order < kDateOrders; ++order) {
      if (faults[order] > 0) continue;
      const auto differs =
          levels_.first([&](std::size_t j) { return at(j).days[order] != at(j).days[best]; });
      if (order > best && !differs) continue;
      if (!disputed) disputed = differs;
      readings.push_back(levels_.by_row([&](std::size_t j) { return at(j).days[order]; }));
    }
    std::optional<TextMeaning> doubt = find_doubt(kind, disputed);
    if (!doubt) return TextMeaning{.kind = kind, .numbers = std::move(readings[0])};
    doubt->guesses = std::move(readings);
    return doubt;
  }

 private:
  [[nodiscard]] const Time& at(std::size_t j) const { return times_[j].value(); }

  [[nodiscard]] bool fits(std::size_t j, std::size_t order, bool dated) const {
    return times_[j] && at(j).has_date == dated && !std::isnan(at(j).days[order]);
  }

  /// `disputed` is a level that two orders of day and month read differently.
  [[nodiscard]] std::optional<TextMeaning> find_doubt(TextMeaning::Kind kind,
                                                      std::optional<std::size_t> disputed) const {
    if (const auto j = levels_.first([&](std::size_t i) { return at(i).lacks_century; })) {
      return levels_.flawed(
          kind, *j,
          "is an ambiguous date, as it has no year of four digits; write it as 2020-01-31");
    }
    if (disputed) {
      return levels_.flawed(kind, *disputed,
                            "is an ambiguous date: no row shows whether the day or the month comes "
                            "first; write it as 2020-01-31");
    }
    if (!levels_.first([&](std::size_t j) { return !could_be_season(levels_[j]); })) {
      return levels_.flawed(kind, 0,
                            "is an ambiguous date: it may be a month, or a season of two years; "
                            "write it as 2020-01-31");
    }
    const auto zoned = levels_.first([&](std::size_t j) { return at(j).has_zone; });
    const auto local =
        levels_.first([&](std::size_t j) { return at(j).has_clock && !at(j).has_zone; });
    if (!zoned || !local) return std::nullopt;
    return levels_.flawed(kind, *local,
                          fmt::format("has no time zone, unlike {}; give every row one, or none",
                                      levels_.quoted(*zoned)));
  }

  const Levels& levels_;
  std::vector<std::optional<Time>> times_;
};

std::optional<TextMeaning> as_quantities(const Levels& levels) {
  constexpr std::size_t kTooManyForLabels = 8;
  constexpr TextMeaning::Kind kKind = TextMeaning::Kind::quantities;
  std::vector<std::optional<Quantity>> all;
  std::map<std::string_view, std::size_t> levels_with;
  for (std::size_t j = 0; j < levels.size(); ++j) {
    const std::optional<Quantity>& own = all.emplace_back(read_quantity(levels[j]));
    if (own) ++levels_with[own->unit];
  }
  if (levels_with.empty()) return std::nullopt;
  const auto commonest =
      std::ranges::max_element(levels_with, {}, [](const auto& entry) { return entry.second; });
  const bool one_word = levels_with.size() == 1 && commonest->second >= kTooManyForLabels;
  const auto measures = [&](std::size_t j) { return all[j] && (all[j]->plain || one_word); };
  const auto is_number = [&](std::size_t j) {
    return measures(j) || read_cell(levels[j]).kind == Cell::Kind::number;
  };
  // The labels '1 low' and '2 high' share no word.
  if (commonest->second < 2 || !levels.first(measures) || !levels.mostly(is_number))
    return std::nullopt;

  const auto has_unit = [&](std::size_t j) { return all[j] && all[j]->unit == commonest->first; };
  if (const auto other = levels.first([&](std::size_t j) { return !has_unit(j); })) {
    return levels.flawed(kKind, *other,
                         fmt::format("is not a number with the unit {}, as others in the column "
                                     "are; write plain numbers, all in one unit",
                                     in_quotes(commonest->first)));
  }
  const auto number = [&](std::size_t j) { return all[j].value().number; };
  const bool has_commas =
      levels.first([&](std::size_t j) { return number(j).decimal_mark == ','; }).has_value();
  const auto unclear = levels.first([&](std::size_t j) {
    const Cell cell = number(j);
    return cell.kind != Cell::Kind::number ||
           (has_commas && (cell.ambiguous || cell.decimal_mark == '.'));
  });
  if (unclear) {
    return levels.flawed(kKind, *unclear,
                         "has a unit, and a mark that may separate thousands; write plain numbers");
  }
  return TextMeaning{.kind = kKind,
                     .numbers = levels.by_row([&](std::size_t j) { return number(j).value; })};
}

/// Such as 5 ft 10 in, 2 days 03:00:00 or 1/16, but not a code or a range such as 10-14.
bool is_compound_number(const std::string& text) {
  constexpr std::size_t kLongest = 40;
  if (text.size() > kLongest || !is_digit(text[0])) return false;
  const std::size_t gap = text.find_first_not_of("0123456789");
  return text.find_first_of("0123456789", gap) != std::string::npos &&
         text.find_first_of(" :/'") != std::string::npos && text.find(" - ") == std::string::npos;
}

/// So many such values are measurements, whatever their spelling, and would make a poor factor.
std::optional<TextMeaning> as_unreadable(const Levels& levels) {
  constexpr std::size_t kMostLevels = 20;
  const auto is_compound = [&](std::size_t j) { return is_compound_number(levels[j]); };
  if (levels.size() <= kMostLevels || !levels.mostly(is_compound)) return std::nullopt;
  return levels.flawed(TextMeaning::Kind::quantities, levels.first(is_compound).value(),
                       "looks like a measurement or a time, but cannot be read as one; write a "
                       "plain number, or a date such as 2020-01-31");
}

}  // namespace

std::optional<bool> boolean_of(std::string_view level) {
  if (level == "T" || level == "F") return level == "T";
  if (level.size() > std::string_view("false").size()) return std::nullopt;
  const std::string word = lower_ascii(level);
  return word == "true" || word == "false" ? std::optional(word == "true") : std::nullopt;
}

TextMeaning find_meaning(const Column& column) {
  const std::optional<Factor>& written = column.written();
  if (!written || written->levels.empty() || (!column.text && !column.flaw)) return {};
  const Levels levels(*written);
  std::optional<TextMeaning> meaning = as_booleans(levels);
  if (!meaning && !column.listed) meaning = TimeColumn(levels).meaning();
  if (!meaning && !column.listed && column.text) {
    meaning = as_quantities(levels);
    if (!meaning) meaning = as_unreadable(levels);
  }
  return std::move(meaning).value_or(TextMeaning());
}

}  // namespace cuelbo::detail
