// The distributions that a call can give as priors, spelt as for traced models.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "likelihoods/prior_density.hpp"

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
inline constexpr Interval kCorrelationRange{.low = -1, .high = 1};

/// One parameter's prior.
struct Prior {
  std::string code;  ///< As in a call: "half_normal(2.5)".
  std::string text;  ///< As in a report: "HalfNormal(2.5)".
  Interval support;
  kernels::PriorDensity density;

  /// The prior of (x - centre) / scale, under the same names. A positive x takes no centre.
  [[nodiscard]] Prior in_units(double scale, double centre = 0) const;
  /// The prior of a positive x, if this is that of its square.
  [[nodiscard]] Prior of_root() const;
  /// Where the density of the unconstrained coordinate peaks.
  [[nodiscard]] double mode() const;
};

/// A prior that the user chose, to be checked against the data.
struct StatedPrior {
  std::string name;  ///< Among Model::reported().
  Prior prior;       ///< Of the reported value.
  double unit = 1;   ///< The reported value, over that in the units in which the prior was given.
};

/// As in make_prior("gamma", {2, 0.1}). Refuses an unknown name, and arguments that do not suit it.
Prior make_prior(std::string_view distribution, const std::vector<double>& arguments);

}  // namespace cuelbo::detail
