#include "models/common/time_order.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <set>

#include "base/require.hpp"
#include "base/text.hpp"

namespace cuelbo::detail {
namespace {

using RowOrder = std::vector<std::size_t>;

constexpr std::string_view kKeepOrder = "To keep the rows in their order, give time=false";

/// How times move from each row to the next that has one.
struct Moves {
  std::size_t rises = 0;
  std::size_t falls = 0;

  explicit Moves(const std::vector<double>& times) {
    double last = std::nan("");
    for (const double time : times) {
      rises += time > last ? 1 : 0;
      falls += time < last ? 1 : 0;
      if (!std::isnan(time)) last = time;
    }
  }
};

/// A column that may tell when each row was.
struct Timeline {
  const Column* column;
  /// For the rows in use: one list, or one for each way to read an ambiguous column.
  std::vector<std::vector<double>> readings{};

  template <class Test>
  [[nodiscard]] bool ever(const Test& test) const {
    return std::ranges::any_of(readings, [&](const auto& times) { return test(Moves(times)); });
  }
  [[nodiscard]] bool runs_forward() const {
    return ever([](const Moves& moves) { return moves.falls == 0; });
  }
  [[nodiscard]] bool runs_backward() const {
    return ever([](const Moves& moves) { return moves.rises == 0; });
  }
};

/// Such as 20200131.
bool is_compact_date(double x) {
  if (!(x > 18000000 && x < 22000000) || x != std::floor(x)) return false;
  const auto digits = static_cast<int>(x);
  return (std::chrono::year(digits / 10000) / (digits / 100 % 100) / (digits % 100)).ok();
}

bool holds_compact_dates(const Column& column) {
  return !column.text && !column.flaw && std::ranges::all_of(column.numbers, [](double x) {
    return std::isnan(x) || is_compact_date(x);
  });
}

Timeline timeline_of(const Column& column, const Rows& rows) {
  const TextMeaning& meaning = column.meaning();
  Timeline line{.column = &column};
  if (!meaning.flaw)
    line.readings.push_back(rows.pick(meaning.numbers.empty() ? column.numbers : meaning.numbers));
  for (const std::vector<double>& guess : meaning.guesses)
    line.readings.push_back(rows.pick(guess));
  return line;
}

/// For a file that has the date and the time of day in two columns.
void add_time_of_day(const Timeline& clock, Timeline& dates) {
  const auto has_fraction = [](double x) { return x > std::floor(x); };
  const auto is_missing = [](double x) { return std::isnan(x); };
  if (clock.readings.size() != 1 || std::ranges::any_of(clock.readings[0], is_missing)) return;
  for (std::vector<double>& days : dates.readings) {
    if (std::ranges::none_of(days, has_fraction))
      std::ranges::transform(days, clock.readings[0], days.begin(), std::plus());
  }
}

/// Times of day fall at each midnight, and come again on other days.
bool spans_days(const Timeline& clock) {
  if (clock.readings.empty()) return true;
  const std::vector<double>& times = clock.readings[0];
  std::set<double> seen;
  const auto repeats = [&](double time) { return std::isnan(time) || !seen.insert(time).second; };
  return 10 * Moves(times).falls <= times.size() || std::ranges::any_of(times, repeats);
}

/// Numbers such as 199001, or seconds since 1970, tell times only by their column's name.
bool is_named(const Column& column, std::initializer_list<std::string_view> names) {
  return !column.text && !column.flaw && std::ranges::count(names, lower_ascii(column.name)) > 0;
}
bool is_named_as_date(const Column& column) {
  return is_named(column, {"date", "datetime", "timestamp", "yearmonth", "yyyymm"});
}
/// These may as well be durations, or cycle.
bool may_be_named_as_time(const Column& column) { return is_named(column, {"time", "year"}); }

/// The columns other than the response that hold dates, or else times of day, and vary.
std::vector<Timeline> find_timelines(const Source& source) {
  std::vector<std::string> response;
  collect_columns(source.formula.call.response, response);
  std::vector<Timeline> dates;
  std::vector<Timeline> clocks;
  std::vector<Timeline> possible;
  std::vector<std::shared_ptr<const Column>> columns = source.table.columns;
  if (source.table.row_names) columns.push_back(source.table.row_names);
  for (const auto& column : columns) {
    const auto names_it = [&](const std::string& name) {
      return source.table.find(name) == column.get();
    };
    if (std::ranges::any_of(response, names_it)) continue;
    const TextMeaning::Kind kind = column->meaning().kind;
    if (kind == TextMeaning::Kind::times_of_day)
      clocks.push_back(timeline_of(*column, source.rows));
    if (kind == TextMeaning::Kind::dates || holds_compact_dates(*column) ||
        is_named_as_date(*column)) {
      dates.push_back(timeline_of(*column, source.rows));
    } else if (may_be_named_as_time(*column)) {
      possible.push_back(timeline_of(*column, source.rows));
    }
  }
  for (Timeline& line : dates) {
    if (clocks.size() == 1) add_time_of_day(clocks[0], line);
  }
  std::erase_if(dates, [](const Timeline& t) { return t.runs_forward() && t.runs_backward(); });
  if (!dates.empty()) return dates;
  std::erase_if(clocks, spans_days);
  if (!clocks.empty()) return clocks;
  // Forward, they need nothing. Otherwise only the user can say what they are.
  if (!possible.empty() && std::ranges::none_of(possible, &Timeline::runs_forward)) {
    const std::string& name = possible[0].column->name;
    throw InputError(
        fmt::format("the rows are not in the order of {}. To sort them by it, give time={}. {}",
                    in_quotes(name), name, kKeepOrder));
  }
  return {};
}

RowOrder listed_order(std::size_t rows) {
  RowOrder order(rows);
  std::iota(order.begin(), order.end(), std::size_t{0});
  return order;
}

/// For times that run neither forward nor backward.
RowOrder sorted_by(const Timeline& line, const Source& source) {
  const Column& column = *line.column;
  const auto fail = [&](std::size_t i, std::string_view problem) {
    source.rows.fail(column.name, i,
                     fmt::format("the series is not in the order of time, and cannot be sorted, "
                                 "because {}. {}",
                                 problem, kKeepOrder));
  };
  if (std::optional<Flaw> flaw = column.meaning().flaw) {
    flaw->problem =
        fmt::format("a series goes in the order of time, but {}. {}", flaw->problem, kKeepOrder);
    source.table.refuse(column, flaw);
  }
  if (column.meaning().kind == TextMeaning::Kind::times_of_day && !source.has("time"))
    fail(0, "times of day may be of several days; add the date, or name this column with time=");
  const std::vector<double>& times = line.readings.at(0);
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (std::isnan(times[i])) fail(i, "this time is missing");
  }
  RowOrder order = listed_order(times.size());
  const auto time_at = [&](std::size_t i) { return times[i]; };
  std::ranges::stable_sort(order, {}, time_at);
  if (const auto tie = std::ranges::adjacent_find(order, {}, time_at); tie != order.end()) {
    const std::size_t row = source.rows.kept()[tie[0]];
    fail(tie[1], fmt::format("row {} has {} too", row + 1, in_quotes(column.field(row))));
  }
  return order;
}

}  // namespace

bool may_tell_time(const Column& column) {
  return column.meaning().is_time() || holds_compact_dates(column) || is_named_as_date(column) ||
         may_be_named_as_time(column);
}

Rows in_time_order(const Source& source) {
  const std::optional<std::string> named = source.word("time");
  if (named && lower_ascii(*named) == "false") return source.rows;
  if (named && !for_option("time", [&] { return source.table.column(*named).meaning().is_time(); }))
    static_cast<void>(source.table.numbers(*named));  // refuses anything else
  const std::vector<Timeline> lines =
      named ? std::vector{timeline_of(source.table.column(*named), source.rows)}
            : find_timelines(source);
  if (lines.empty() || std::ranges::any_of(lines, &Timeline::runs_forward)) return source.rows;
  if (std::ranges::any_of(lines, &Timeline::runs_backward)) {
    RowOrder order = listed_order(source.rows.size());
    std::ranges::reverse(order);
    return source.rows.reordered(order);
  }
  const RowOrder order = sorted_by(lines[0], source);
  for (const Timeline& other : std::span(lines).subspan(1)) {
    if (timeline_of(*other.column, source.rows.reordered(order)).runs_forward()) continue;
    throw InputError(fmt::format(
        "the series is not in the order of time, and {} and {} give it different orders; name one "
        "with time=. {}",
        in_quotes(lines[0].column->name), in_quotes(other.column->name), kKeepOrder));
  }
  return source.rows.reordered(order);
}

}  // namespace cuelbo::detail
