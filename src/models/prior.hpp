// The distributions that a call can give as priors, spelt as for traced models.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/prior_density.hpp"

namespace cuelbo::detail {

/// The open interval of a parameter's values.
struct Interval {
  double low = -kernels::kInfinity;
  double high = kernels::kInfinity;

  bool operator==(const Interval&) const = default;

  /// From the unconstrained coordinate of kernels::PriorDensity.
  [[nodiscard]] double constrain(double z) const;
  [[nodiscard]] double unconstrain(double x) const;
  /// Such as "above 0".
  [[nodiscard]] std::string describe() const;
};

inline constexpr Interval kAnyNumber;
inline constexpr Interval kAboveZero{.low = 0};

/// One parameter's prior.
struct Prior {
  std::string code;  ///< As in a call: "half_normal(2.5)".
  std::string text;  ///< As in a report: "HalfNormal(2.5)".
  Interval support;
  kernels::PriorDensity density;

  /// The prior of (x - centre) / scale, under the same names. A positive x takes no centre.
  [[nodiscard]] Prior in_units(double scale, double centre = 0) const;
  /// Where the density of the unconstrained coordinate peaks.
  [[nodiscard]] double mode() const;
};

/// As in make_prior("gamma", {2, 0.1}). Refuses an unknown name, and arguments that do not suit it.
Prior make_prior(std::string_view distribution, const std::vector<double>& arguments);

}  // namespace cuelbo::detail
