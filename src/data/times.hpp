#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

namespace cuelbo::detail {

/// A date such as 01/02/03 has its day, its month or its year first.
inline constexpr std::size_t kDateOrders = 3;

/// A date, a time of day, or both.
struct Time {
  /// Days since 1970, or since midnight if there is no date, under each order of a date's parts.
  /// NaN where that gives no valid time. A time with a zone is taken to UTC.
  std::array<double, kDateOrders> days{};
  bool has_date = false;
  bool has_clock = false;
  bool has_zone = false;
  bool lacks_century = false;
};

class TimeReader {
 public:
  TimeReader();

  /// Gives nothing unless the text looks like a date or a time.
  std::optional<Time> read(std::string_view text);

 private:
  std::optional<Time> read_date(std::string_view text);
  void add_clock(std::string_view text, Time& time);
  template <class... Results>
  bool parse(const std::string& text, const std::string& format, Results&&... results);

  std::istringstream stream_;
  /// Neighbouring times mostly share their date.
  std::string last_date_text_;
  std::optional<Time> last_date_;
};

}  // namespace cuelbo::detail
