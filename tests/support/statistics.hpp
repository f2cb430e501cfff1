#pragma once

#include <cmath>
#include <cstdint>
#include <functional>

#include "reference/plain.hpp"

namespace cuelbo::test {

/// Each coordinate's mean over seeds, with its standard error.
struct Averages {
  Values mean;
  Values error;

  Averages(int seeds, const std::function<Values(std::uint64_t seed)>& f) {
    for (int n = 1; n <= seeds; ++n) {
      const Values x = f(static_cast<std::uint64_t>(n));
      mean.resize(x.size());
      error.resize(x.size());
      for (std::size_t i = 0; i < x.size(); ++i) {
        const double step = x[i] - mean[i];
        mean[i] += step / n;
        error[i] += step * (x[i] - mean[i]);
      }
    }
    for (double& e : error) e = std::sqrt(e / (seeds - 1) / seeds);
  }
};

/// The least-squares slope of log y on log x.
inline double log_log_slope(const Values& x, const Values& y) {
  double centre = 0;
  for (const double value : x) centre += std::log(value) / static_cast<double>(x.size());
  double cross = 0;
  double squares = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    cross += (std::log(x[i]) - centre) * std::log(y[i]);
    squares += std::pow(std::log(x[i]) - centre, 2);
  }
  return cross / squares;
}

}  // namespace cuelbo::test
