#include "data/times.hpp"

// English names of months, whatever the process's locale.
#define ONLY_C_LOCALE 1
// GCC 12 cannot see that the library reads seconds only once it has set them.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <date/date.h>
#pragma GCC diagnostic pop

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <locale>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace cuelbo::detail {
namespace {

constexpr double kNoTime = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t kLongestTime = 64;

/// A way to write a date. In its shape Y is four digits, N is one or two, A is a word, and q, m and
/// w are those letters.
struct DateForm {
  std::string_view shape;
  /// One, or one for each order. A format takes the date's parts, then `rest`, parted by spaces.
  std::array<std::string_view, kDateOrders> formats;
  std::string_view rest{};  ///< What a period lacks to be its own first day.
};

constexpr auto kDateForms = std::to_array<DateForm>({
    {.shape = "YNN", .formats = {"%Y %m %d"}},
    {.shape = "NNY", .formats = {"%d %m %Y", "%m %d %Y"}},
    {.shape = "NAY", .formats = {"%d %b %Y"}},
    {.shape = "ANY", .formats = {"%b %d %Y"}},
    {.shape = "YAN", .formats = {"%Y %b %d"}},
    {.shape = "YN", .formats = {"%Y %m %d"}, .rest = "1"},
    {.shape = "NY", .formats = {"%m %Y %d"}, .rest = "1"},
    {.shape = "AY", .formats = {"%b %Y %d"}, .rest = "1"},
    {.shape = "YA", .formats = {"%Y %b %d"}, .rest = "1"},
    {.shape = "YmN", .formats = {"%Y m %m %d"}, .rest = "1"},
    {.shape = "YqN", .formats = {"%Y q %m %d"}, .rest = "1"},
    {.shape = "qNY", .formats = {"q %m %Y %d"}, .rest = "1"},
    {.shape = "NqY", .formats = {"%m q %Y %d"}, .rest = "1"},
    {.shape = "YwN", .formats = {"%G w %V %u"}, .rest = "1"},
    {.shape = "YwNN", .formats = {"%G w %V %u"}},
    {.shape = "NNN", .formats = {"%d %m %y", "%m %d %y", "%y %m %d"}},
    {.shape = "NAN", .formats = {"%d %b %y"}},
    {.shape = "ANN", .formats = {"%b %d %y"}},
    // What is left out is the leap year 2004, or the fourth of the month.
    {.shape = "AN", .formats = {"%b %d %y", "%b %y %d"}, .rest = "04"},
    {.shape = "NA", .formats = {"%d %b %y", "%y %b %d"}, .rest = "04"},
});

/// A date's runs of digits and of letters, in lower case.
struct DateParts {
  std::string shape;
  std::vector<std::string> parts;
  char separator = 0;  ///< The first.
};

bool adds_nothing(std::string_view word) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"st",      "nd",        "rd",       "th",     "at",       "of",    "mon",
       "tue",     "wed",       "thu",      "fri",    "sat",      "sun",   "monday",
       "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});
  return std::ranges::find(kWords, word) != kWords.end();
}

std::optional<DateParts> split_date(std::string_view text) {
  DateParts date;
  for (const char* at = text.begin(); at != text.end();) {
    const bool digits = is_digit(*at);
    if (!digits && !is_ascii_letter(*at)) {
      if (at == text.begin() || std::string_view("-/., _").find(*at) == std::string_view::npos)
        return std::nullopt;
      if (date.separator == 0 && !date.parts.empty()) date.separator = *at;
      ++at;
      continue;
    }
    const char* start =
        std::exchange(at, std::find_if_not(at, text.end(), digits ? is_digit : is_ascii_letter));
    std::string part = lower_ascii({start, at});
    if (adds_nothing(part)) continue;
    if (digits) {
      date.shape += part.size() == 4 ? 'Y' : part.size() <= 2 ? 'N' : '?';
    } else {
      date.shape += part.size() == 1 ? part[0] : 'A';
    }
    date.parts.push_back(part == "sept" ? "sep" : std::move(part));
  }
  return date;
}

/// Codes such as 1001-02 and 1.2.3 have the shape of a date, but not its years or its separators.
bool could_be_date(const DateParts& date) {
  if (date.separator == '_') return date.shape == "YNN" && date.parts[0] >= "1600";
  if (date.shape.find('A') != std::string::npos) return true;
  const bool in_digits = date.shape.find_first_not_of("YN") == std::string::npos;
  if (in_digits && std::string_view("-/.").find(date.separator) == std::string_view::npos)
    return false;
  if (date.shape == "NNN") return date.parts[2].size() == 2;
  if (in_digits && date.parts.size() == 3) return true;
  const std::string& year = date.parts[date.shape.find('Y')];
  return year >= "1600" && year < "2400" && (date.shape != "YN" || date.parts[1].size() == 2);
}

/// Where the time of day starts: at the hour, which two digits of minutes follow.
std::optional<std::size_t> find_clock(std::string_view text) {
  const auto digits_at = [&](std::size_t at) {
    const std::string_view rest = text.substr(at);
    return static_cast<std::size_t>(std::ranges::find_if_not(rest, is_digit) - rest.begin());
  };
  for (std::size_t at = 0; at < text.size(); at += std::max<std::size_t>(digits_at(at), 1)) {
    const std::size_t hour = digits_at(at);
    if ((hour == 1 || hour == 2) && text.substr(at + hour).starts_with(':') &&
        digits_at(at + hour + 1) == 2)
      return at;
  }
  return std::nullopt;
}

/// ISO 8601's basic form, such as 20200131T081500Z, with the separators of its extended one.
std::optional<std::string> extended_form(std::string_view text) {
  const auto digits = [&](std::size_t at, std::size_t count) {
    return at + count <= text.size() && std::ranges::all_of(text.substr(at, count), is_digit);
  };
  if (!digits(0, 8) || !digits(9, 4) || text[8] != 'T') return std::nullopt;
  std::string own(text);
  if (digits(13, 2)) own.insert(13, ":");
  return own.insert(11, ":").insert(6, "-").insert(4, "-");
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = trim(text.substr(prefix.size()));
  return true;
}

}  // namespace

TimeReader::TimeReader() { stream_.imbue(std::locale::classic()); }

template <class... Results>
bool TimeReader::parse(const std::string& text, const std::string& format, Results&&... results) {
  stream_.clear();
  stream_.str(text + '\n');
  date::from_stream(stream_, format.c_str(), std::forward<Results>(results)...);
  return !stream_.fail() && stream_.peek() == '\n';
}

std::optional<Time> TimeReader::read_date(std::string_view text) {
  const std::optional<DateParts> split = split_date(text);
  if (!split) return std::nullopt;
  const auto* form = std::ranges::find(kDateForms, split->shape, &DateForm::shape);
  if (form == kDateForms.end() || !could_be_date(*split)) return std::nullopt;
  std::string words;
  for (const std::string& part : split->parts) words += part + ' ';
  words = std::string(trim(words.append(form->rest)));

  const auto days_by = [&](std::string_view format) {
    date::fields<std::chrono::nanoseconds> fields;
    if (format.empty() || !parse(words, std::string(format), fields) || !fields.ymd.ok())
      return kNoTime;
    date::year_month_day day = fields.ymd;
    if (form->shape.find('q') != std::string_view::npos)
      day = day.year() / date::month(3 * static_cast<unsigned>(day.month()) - 2) / 1;
    return day.ok() ? date::sys_days(day).time_since_epoch().count() : kNoTime;
  };
  Time time{.has_date = true, .lacks_century = form->shape.find('Y') == std::string_view::npos};
  // No country writes the month first with points.
  if (form->formats[1].empty() || (form->shape == "NNY" && split->separator == '.')) {
    time.days.fill(days_by(form->formats[0]));
  } else {
    std::ranges::transform(form->formats, time.days.begin(), days_by);
  }
  if (std::ranges::all_of(time.days, [](double x) { return std::isnan(x); })) return std::nullopt;
  return time;
}

void TimeReader::add_clock(std::string_view text, Time& time) {
  std::string clock(text.substr(0, text.find_first_not_of("0123456789:.,")));
  const std::string tail = lower_ascii(trim(text.substr(clock.size())));
  std::ranges::replace(clock, ',', '.');
  std::string format = std::ranges::count(clock, ':') == 1 ? "%H:%M" : "%H:%M:%S";
  std::string_view zone = tail;
  const bool afternoon = take_prefix(zone, "pm");
  if (afternoon || take_prefix(zone, "am")) {
    clock += afternoon ? " PM" : " AM";
    format = format.replace(0, 2, "%I") + " %p";
  }
  time.has_clock = true;
  time.has_zone = !zone.empty();
  for (const std::string_view utc : {"z", "utc", "gmt"}) take_prefix(zone, utc);
  if (!zone.empty()) {
    clock.append(" ").append(zone);
    format += zone.size() == std::string_view("+0100").size() ? " %z" : " %Ez";
  }

  date::fields<std::chrono::nanoseconds> fields;
  std::chrono::minutes offset{0};
  const bool valid =
      parse(clock, format, fields, static_cast<std::string*>(nullptr), &offset) &&
      (fields.tod.in_conventional_range() || fields.tod.to_duration() == date::days(1));
  const std::chrono::duration<double, date::days::period> part = fields.tod.to_duration() - offset;
  for (double& days : time.days) days += valid ? part.count() : kNoTime;
}

std::optional<Time> TimeReader::read(std::string_view text) {
  if (text.size() > kLongestTime || std::ranges::none_of(text, is_digit)) return std::nullopt;
  if (const std::optional<std::string> extended = extended_form(text)) return read(*extended);
  const std::optional<std::size_t> clock = find_clock(text);
  if (!clock) return read_date(text);
  std::optional<Time> time = Time();
  if (*clock > 0) {
    // One character joins the two, such as the T of ISO 8601.
    const std::string_view day = text.substr(0, *clock - 1);
    if (day != last_date_text_) last_date_ = read_date(last_date_text_.assign(day));
    time = last_date_;
  }
  if (time) add_clock(text.substr(*clock), *time);
  return time;
}

}  // namespace cuelbo::detail
