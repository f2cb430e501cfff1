#include "models/common/series.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "models/common/time_order.hpp"

namespace cuelbo::detail {
namespace {

/// Why these are levels, such as prices or their logs, and not returns; or nothing.
std::string why_levels(const std::vector<double>& y, const Moments& moments) {
  // Returns keep one sign for so many rows once in 500,000 series.
  constexpr std::size_t kLongRun = 20;
  constexpr std::size_t kShortRun = 4;
  const auto [low, high] = std::ranges::minmax(y);
  const auto nonzero = y.size() - static_cast<std::size_t>(std::ranges::count(y, 0.0));
  const bool narrow = low > 0 && high < 1.5 * low && y.size() >= kShortRun;
  if (narrow || (nonzero >= kLongRun && (low >= 0 || high <= 0)))
    return fmt::format("it never changes sign, lying from {:.6g} to {:.6g}", low, high);

  const Vector standard = (as_vector(y).array() - moments.mean) / moments.sd;
  const Index steps = standard.size() - 1;
  const double correlation =
      standard.head(steps).dot(standard.tail(steps)) / standard.squaredNorm();
  if (y.size() < kLongRun || correlation < 0.75) return {};
  return fmt::format("each value has a correlation of {:.2f} with the one before", correlation);
}

void require_returns(const std::vector<double>& y, const Moments& moments, std::string_view label) {
  const std::string reason = why_levels(y, moments);
  if (reason.empty()) return;
  throw InputError(fmt::format(
      "{} looks like prices or other levels, not returns: {}. volatility takes changes about zero, "
      "such as the differences of log prices",
      in_quotes(label), reason));
}

}  // namespace

Series read_series(const Source& source, bool of_returns, ModelInfo& info) {
  constexpr std::size_t kMostSteps = 1'000'000;
  if (source.rows.size() > kMostSteps)
    throw InputError(
        fmt::format("a series has up to {} rows, not {}", kMostSteps, source.rows.size()));
  // In the table's order, as every model that it is compared with has them.
  info = source.describe(false, source.response());
  if (source.rows.dropped() > 0)
    info.warnings.emplace_back("the rows on each side of a dropped one are taken as consecutive");

  const Rows steps = in_time_order(source);
  const Source ordered{source.formula, source.table, steps};
  const std::vector<double> y = ordered.response();
  const Moments moments = varying_moments(y, info.observations.response);
  if (of_returns) require_returns(y, moments, info.observations.response);
  const double centre = of_returns ? 0 : moments.mean;
  const double scale = of_returns ? moments.rms : moments.sd;
  return {flatten((as_vector(y).array() - centre) / scale), centre, scale, ordered.labels()};
}

}  // namespace cuelbo::detail
