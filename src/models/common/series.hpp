// What the models of a time series share.
#pragma once

#include <fmt/format.h>

#include "models/common/source.hpp"
#include "models/common/support.hpp"

namespace cuelbo::detail {

struct Series {
  std::vector<double> values;  ///< (y - centre) / scale
  double centre = 0;
  double scale = 1;
  Table labels;

  [[nodiscard]] double log_jacobian() const {
    return -static_cast<double>(values.size()) * std::log(scale);
  }
};

/// The response in the order of time. Also starts `info`. Returns are scaled by their root mean
/// square and not centred, and are refused if they look like levels.
Series read_series(const Source& source, bool of_returns, ModelInfo& info);

}  // namespace cuelbo::detail
