// What every likelihood provides:
//
//   observe(y, trials)             on the host, once per row
//   term(d, row, prepared)         the row's log density and derivatives, in working precision
//
// and, if it has a positive parameter (its dispersion):
//
//   prepare(dispersion)            what term needs of it, once per draw
//   normaliser(log_dispersion, ..) the terms without the linear predictor, in double
//
// `d` is the linear predictor minus the row's anchor, a value near where the row alone would put
// it. The anchor is subtracted in double, so d and the term are small however large the response
// is, and f32 keeps its digits.
#pragma once

#include "math/special.hpp"

namespace cuelbo::kernels {

/// Two numbers per row, whose meaning is the likelihood's own. They are packs if lanes are rows.
template <class Real>
struct Row {
  Real first;
  Real second;
};

struct Observation {
  double anchor = 0;
  Row<double> row{};
  double constant = 0;  ///< The part of the log density that no unknown changes.
};

template <class V>
struct Term {
  V value;
  V slope;               ///< In the linear predictor.
  V dispersion_slope{};  ///< In the log of the dispersion.
  V divisor{};  ///< With kHasDivisor: in [1, 2], and log(divisor) is still to be subtracted.
};

/// What a normaliser needs of the data.
struct NormaliserData {
  double rows = 0;
  Index distinct = 0;               ///< With kNeedsCounts: how many distinct responses there are,
  const double* counts = nullptr;   ///< their values,
  const double* repeats = nullptr;  ///< and how often each occurs.
};

/// The defaults, which a likelihood overrides by declaring the name again.
struct LikelihoodDefaults {
  static constexpr bool kHasDispersion = false;
  static constexpr bool kHasDivisor = false;
  static constexpr bool kNeedsCounts = false;

  template <class V>
  static CUELBO_INLINE V prepare(V dispersion) {
    return dispersion;
  }
};

/// The base of likelihoods whose dispersion is a scale sigma.
struct ScaleLikelihood : LikelihoodDefaults {
  static constexpr bool kHasDispersion = true;

  template <class V>
  static CUELBO_INLINE V prepare(V sigma) {
    return 1 / sigma;
  }

  template <class V>
  static CUELBO_INLINE LogSloped<V> normaliser(V log_sigma, const NormaliserData& data) {
    return {-data.rows * log_sigma, splat<V>(-data.rows)};
  }
};

/// The base of likelihoods whose noise falls as their dispersion rises without limit.
struct ShapeLikelihood : LikelihoodDefaults {
  static constexpr bool kHasDispersion = true;

  /// Keeps the factors in `term` normal numbers. Draws beyond have no weight in any case.
  template <class V>
  static CUELBO_INLINE V prepare(V shape) {
    return kIsSingle<V> ? clamp(shape, 1e-25, 1e25) : clamp(shape, 1e-250, 1e250);
  }
};

/// The longest run: its divisors multiply to at most 2^96, which f32 holds.
inline constexpr int kMaxRunRows = 96;

/// The sum of a short run of rows' terms in working precision, to be folded into a double.
template <class L, class V>
class Run {
 public:
  /// Adds a row, and returns its slope.
  CUELBO_INLINE V add(V d, Row<ScalarOf<V>> row, V prepared) {
    const Term<V> term = L::term(d, row, prepared);
    value_ += term.value;
    if constexpr (L::kHasDispersion) dispersion_slope_ += term.dispersion_slope;
    if constexpr (L::kHasDivisor) divisor_ *= term.divisor;
    return term.slope;
  }

  [[nodiscard]] CUELBO_INLINE V value() const {
    return L::kHasDivisor ? value_ - log(divisor_) : value_;
  }
  [[nodiscard]] CUELBO_INLINE V dispersion_slope() const { return dispersion_slope_; }

 private:
  V value_{};
  V dispersion_slope_{};
  V divisor_ = splat<V>(1);
};

}  // namespace cuelbo::kernels
