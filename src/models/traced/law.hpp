#pragma once

#include <functional>

#include "models/traced/node.hpp"

namespace cuelbo::detail {

struct Support {
  /// From `simplex` on, a density is of all the elements together.
  enum class Kind : std::uint8_t {
    closed,
    open,
    whole_numbers,
    categories,
    simplex,
    vectors,
    correlation_root
  };

  Kind kind = Kind::closed;
  Value low = -kernels::kInfinity;
  Value high = kernels::kInfinity;

  [[nodiscard]] bool is_joint() const { return kind >= Kind::simplex; }
  [[nodiscard]] bool discrete() const {
    return kind == Kind::whole_numbers || kind == Kind::categories;
  }
};

/// What a parameter must be. Only data can be checked: any other that is not gives NaN.
enum class Must : std::uint8_t {
  be_finite,
  be_positive,
  not_be_negative,
  be_weight,
  be_probability,
  be_count,
  be_number
};

struct Argument {
  std::string_view name;
  Value value;
  Must must = Must::be_finite;
};

using LawFunction = std::function<Value(const Value& x)>;

/// The logs of the chances of a value below and above x, within the support.
struct Tails {
  LawFunction below{};
  LawFunction above{};
};

/// A difference of two tails loses its digits where it is less than this share of them. The density
/// in the middle, times the width, is then more exact.
inline constexpr double kNarrowShare = 1e-3;

/// What a Distribution is.
struct Law {
  std::string text;  ///< Such as "Normal(mu, 5)".
  std::vector<Value> parameters;
  Support support;
  LawFunction log_density;  ///< Within the support.
  Tails tails{};            ///< Only some continuous laws have them.
  LawFunction
      censoring{};  ///< If censored: 1 where data are at the upper limit, -1 at the lower, or 0.
};

/// Checks the arguments' shapes and values.
traced::Distribution make_distribution(std::string_view name,
                                       const std::vector<Argument>& arguments, Support support,
                                       LawFunction log_density, Tails tails = {});

/// That of traced::likelihood, for arguments that have been checked.
Value log_likelihood(Likelihood likelihood, const Value& y, const Value& predictor,
                     const std::vector<Value>& extras = {},
                     const std::optional<Value>& trials = {});

/// 0 where `a` is, even if `b` is infinite.
inline Value times(const Value& a, const Value& b) { return compute(Op::times, {a, b}); }
inline Value stirling_remainder(const Value& x) { return compute(Op::stirling_remainder, {x}); }

}  // namespace cuelbo::detail
