// What the models of a time series share.
#pragma once

#include <fmt/format.h>

#include "latent/source.hpp"
#include "latent/support.hpp"

namespace cuelbo::detail {

inline constexpr const char* kGivenParameters =
    "The parameters are given, not integrated, so this evidence is their likelihood. It is "
    "flattered if they were chosen to suit the data.";

struct Series {
  std::vector<double> values;  ///< (y - centre) / scale
  double centre = 0;
  double scale = 1;
  Table labels;

  [[nodiscard]] double log_jacobian() const {
    return -static_cast<double>(values.size()) * std::log(scale);
  }
};

/// Also starts `info`. Unless it `centres`, the scale is the root mean square.
inline Series read_series(const Source& source, bool centres, ModelInfo& info) {
  constexpr std::size_t kMostSteps = 1'000'000;
  if (source.rows.size() > kMostSteps)
    throw InputError(
        fmt::format("a series has up to {} rows, not {}", kMostSteps, source.rows.size()));
  const std::vector<double> y = source.response();
  info = source.describe(false, y);
  if (source.rows.dropped() > 0)
    info.warnings.emplace_back("the rows on each side of a dropped one are taken as consecutive");
  const Moments moments = varying_moments(y, info.observations.response);
  const double centre = centres ? moments.mean : 0;
  const double scale = centres ? moments.sd : moments.rms;
  return {flatten((as_vector(y).array() - centre) / scale), centre, scale, source.labels()};
}

}  // namespace cuelbo::detail
