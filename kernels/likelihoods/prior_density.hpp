// A prior's log density in an unconstrained coordinate z: the parameter itself, its logarithm if it
// is positive, or its logit if it has two limits. There, with the Jacobian, every distribution that
// a call can name is one of five forms, shifted and stretched.
#pragma once

#include "math/special.hpp"

namespace cuelbo::kernels {

/// The mean of a log density under a normal, with its slopes in that normal's mean and variance.
template <class V>
struct ExpectedLogDensity {
  V value;
  V mean_slope;
  V variance_slope;
};

struct PriorDensity {
  /// Of u = (z - location) * rate.
  enum class Form : std::int32_t {
    normal,
    student,  ///< With `a` degrees of freedom.
    laplace,
    log_gamma,   ///< exp(u) is Gamma(a, 1).
    logit_beta,  ///< The inverse logit of u is Beta(a, b).
  };

  Form form = Form::normal;
  double location = 0;
  double rate = 1;  ///< May be negative.
  double a = 0;
  double b = 0;
  double constant = -kHalfLogTwoPi;

  /// The log density, and its slope in z.
  template <class V>
  [[nodiscard]] CUELBO_INLINE LogSloped<V> at(V z) const {
    const LogSloped<V> own = standard((z - splat<V>(location)) * splat<V>(rate));
    return {own.value + splat<V>(constant), own.slope * splat<V>(rate)};
  }

  /// Exact for the normal and log-gamma forms, and by the three-point Gauss-Hermite rule otherwise.
  template <class V>
  [[nodiscard]] CUELBO_INLINE ExpectedLogDensity<V> expected(V mean, V variance) const {
    if (form == Form::log_gamma) {
      const V shift = variance * splat<V>(rate / 2);
      const LogSloped<V> moved = at(mean + shift);
      const V linear = splat<V>(a * rate);
      return {moved.value - linear * shift, moved.slope,
              (moved.slope - linear) * splat<V>(rate / 2)};
    }
    const V reach = sqrt(3 * at_least(variance, splat<V>(1e-12)));
    const LogSloped<V> low = at(mean - reach);
    const LogSloped<V> middle = at(mean);
    const LogSloped<V> high = at(mean + reach);
    return {(low.value + 4 * middle.value + high.value) / 6,
            (low.slope + 4 * middle.slope + high.slope) / 6,
            (high.slope - low.slope) / (4 * reach)};
  }

 private:
  template <class V>
  [[nodiscard]] CUELBO_INLINE LogSloped<V> standard(V u) const {
    const V first = splat<V>(a);
    if (form == Form::normal) return {u * u * splat<V>(-0.5), -u};
    if (form == Form::laplace) return {-abs(u), u < 0 ? splat<V>(1) : splat<V>(-1)};
    if (form == Form::student)
      return {splat<V>(-(a + 1) / 2) * log1p(u * u / first), -(first + 1) * u / (first + u * u)};
    if (form == Form::log_gamma) {
      const V x = exp(u);
      return {first * u - x, first - x};
    }
    const V odds = exp(-abs(u));
    const V total = splat<V>(a + b);
    return {first * u - total * (at_least(u, V{}) + log1p(odds)),
            first - total * (u < 0 ? odds : splat<V>(1)) / (1 + odds)};
  }
};

}  // namespace cuelbo::kernels
