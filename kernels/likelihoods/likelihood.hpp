// What a likelihood's file must say. The concepts at the end hold it to that.
//
// Its kernel is the part that the back ends compile:
//
//   kLink, kConcavity       of the term, in the linear predictor
//   kExtras                 its other parameters, which are positive; a scale comes first
//   observe(y, trials)      on the host, once for each row
//   term(d, row, extras)    the row's log density and derivatives, in the working precision
//   normaliser(logs, data)  the terms in the extras that involve no predictor, in double. It is
//                           needed unless a scale is the only extra. `data` is the number of rows,
//                           or Counts.
//   log_survival(d, extras) optional, for censored rows: the log probability of a higher response,
//                           as an expression in traced values
//
// `d` is the linear predictor minus the row's anchor, a value near where the row alone would put
// it. The anchor is subtracted in double, so d and the term are small however large the response
// is, and f32 keeps its digits. With an identity link, the anchor is the response.
//
// The rest is for the host:
//
//   kSupport
//   mean(eta, extras)                  of the response, for each trial
//   draw(eta, extras, trials, random)  a new response
//   cdf(y, eta, extras, trials, below) the probability of a response up to y, within the support
//
// A likelihood is its own kernel, unless it names another as `Kernel`. That one can be given a
// function of the response: `transform(y)`, with its inverse `untransform`. `TrialsKernel` names a
// kernel for rows with trials.
#pragma once

#include "math/array.hpp"
#include "math/special.hpp"

namespace cuelbo::kernels {

enum class Link { identity, log, logit, probit };

inline double inverse_link(Link link, double eta) {
  if (link == Link::logit) return 1 / (1 + exp(-eta));
  if (link == Link::probit) return std::erfc(-eta / sqrt(2.0)) / 2;
  return link == Link::log ? exp(at_most(eta, 700.0)) : eta;
}

enum class Concavity {
  quadratic,  ///< Normal errors, for which coefficients and effects integrate in closed form.
  concave,
  none,  ///< Heavy tails, which can give a posterior several modes.
};

/// The values of a response. Whole numbers include the ends, and others do not.
struct Support {
  double low = -kInfinity;
  double high = kInfinity;
  bool whole = false;
  bool takes_trials = false;    ///< If there are trials, their number is the high end.
  const char* text = "finite";  ///< It follows "a response is".
};

inline constexpr Support kRealLine;
inline constexpr Support kPositive{.low = 0, .text = "above 0"};
inline constexpr Support kCounts{
    .low = 0, .high = 0x1p53, .whole = true, .text = "a count, a whole number from 0 to 2^53"};
inline constexpr Support kSuccesses{
    .low = 0,
    .high = 1,
    .whole = true,
    .takes_trials = true,
    .text = "0 or 1, or text with two levels; for counts of successes give trials=Column"};

/// What a default prior may know of the data.
struct ResponseScale {
  double spread = 1;  ///< The typical variation of the linear predictor.
  double norm = 0;    ///< The root of the response's sum of squares.
};

/// A distribution as a call would name it.
struct DefaultPrior {
  const char* family;
  double first;
  double second = kNotANumber;  ///< Unless the family takes one argument.
};

/// A parameter besides the coefficients. Approximations describe its logarithm.
struct Extra {
  enum class Role {
    /// Of the errors, in the predictor's units. A term gets its inverse, and leaves out its log.
    scale,
    precision,  ///< The noise vanishes as it grows.
    limiting,   ///< As it grows the likelihood tends to a simpler one, and so levels off.
  };

  const char* name;
  Role role;
  DefaultPrior (*prior)(const ResponseScale&);
};

/// A default prior's sd, as the effect of a typical change in its column in units of the spread.
inline constexpr double kPriorWidth = 2.5;

inline DefaultPrior default_scale_prior(const ResponseScale& data) {
  return {"half_normal", kPriorWidth * data.spread};
}

/// Keeps an extra's factors in a term normal numbers. Draws beyond have no weight in any case.
template <class V>
CUELBO_INLINE V moderate(V extra) {
  return kIsSingle<V> ? clamp(extra, 1e-25, 1e25) : clamp(extra, 1e-250, 1e250);
}

/// Two numbers per row, whose meaning is the kernel's own. They are packs if lanes are rows.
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

struct Transformed {
  double value;
  double log_jacobian;
};

template <class V, int Extras = 0>
struct Term {
  V value;
  V slope;                          ///< In the linear predictor.
  Array<V, Extras> extra_slopes{};  ///< In the log of each extra.
};

/// A term from which log(divisor) is still to be subtracted, so that rows can share a logarithm.
template <class V>
struct DividedTerm {
  V value;
  V slope;
  V divisor;  ///< From 1 to 2.
};

/// A function of the extras.
template <class V, int Extras>
struct Normaliser {
  V value{};
  Array<V, Extras> slopes{};  ///< In the log of each.
};

/// The rows' first numbers, tabulated.
struct Counts {
  double rows = 0;
  Index distinct = 0;
  const double* values = nullptr;
  const double* repeats = nullptr;  ///< How often each value occurs.
};

/// The source of a draw's randomness.
class Variates {
 public:
  virtual double uniform() = 0;
  virtual double normal() = 0;
  virtual double student(double degrees) = 0;
  /// With a rate of 1.
  virtual double gamma(double shape) = 0;
  virtual double poisson(double mean) = 0;
  virtual double binomial(double trials, double probability) = 0;

 protected:
  ~Variates() = default;
};

/// The standard distribution functions, from which a likelihood's own is made.
class Cumulatives {
 public:
  [[nodiscard]] virtual double normal(double x) const = 0;
  [[nodiscard]] virtual double student(double x, double degrees) const = 0;
  /// With a rate of 1.
  [[nodiscard]] virtual double gamma(double x, double shape) const = 0;
  [[nodiscard]] virtual double beta(double x, double a, double b) const = 0;

  [[nodiscard]] double binomial(double y, double trials, double probability) const {
    return y >= trials ? 1 : 1 - beta(probability, y + 1, trials - y);
  }

 protected:
  ~Cumulatives() = default;
};

template <class K>
inline constexpr int kExtraCount = decltype(K::kExtras)::kSize;
template <class K>
inline constexpr bool kHasScale = kExtraCount<K> > 0 && K::kExtras[0].role == Extra::Role::scale;
template <class K>
inline constexpr bool kHasNormaliser = kExtraCount<K> > (kHasScale<K> ? 1 : 0);

template <class A, class B>
concept Same = std::is_same_v<A, B>;

template <class K, class Data>
concept NormalisedOver = requires(const double* logs, Data data) {
  { K::normaliser(logs, data) } -> Same<Normaliser<double, kExtraCount<K>>>;
};

template <class K>
using TermOf = decltype(K::template term<double>(0.0, Row<double>{}, nullptr));
template <class K>
inline constexpr bool kHasDivisor = Same<TermOf<K>, DividedTerm<double>>;

template <class K, class Value>
concept Censorable = requires(const Value& d) { K::log_survival(d, &d); };

template <class K>
constexpr bool extras_are_complete() {
  for (int k = 0; k < kExtraCount<K>; ++k) {
    const Extra extra = K::kExtras[k];
    if (extra.name == nullptr || (k > 0 && extra.role == Extra::Role::scale)) return false;
    static_cast<void>(*extra.prior);  // not a constant expression if it is null
  }
  return true;
}

template <class K>
concept LikelihoodKernel =
    requires(double y) {
      Link{K::kLink};
      Concavity{K::kConcavity};
      { K::observe(y, y) } -> Same<Observation>;
    } && extras_are_complete<K>() &&
    (Same<TermOf<K>, Term<double, kExtraCount<K>>> || (kHasDivisor<K> && kExtraCount<K> == 0)) &&
    kHasNormaliser<K> == (NormalisedOver<K, double> || NormalisedOver<K, Counts>);

template <class L>
auto choose_kernel() {
  if constexpr (requires { typename L::Kernel; }) {
    return typename L::Kernel{};
  } else {
    return L{};
  }
}
template <class L>
using KernelOf = decltype(choose_kernel<L>());

template <class L>
auto choose_trials_kernel() {
  if constexpr (requires { typename L::TrialsKernel; }) {
    return typename L::TrialsKernel{};
  } else {
    return KernelOf<L>{};
  }
}
template <class L>
using TrialsKernelOf = decltype(choose_trials_kernel<L>());

template <class L>
concept Transforms = requires(double y) { L::transform(y); };

template <class L>
concept CompleteLikelihood =
    LikelihoodKernel<KernelOf<L>> && LikelihoodKernel<TrialsKernelOf<L>> &&
    requires(double x, const double* extras, Variates& random, const Cumulatives& below) {
      Support{L::kSupport};
      { L::mean(x, extras) } -> Same<double>;
      { L::draw(x, extras, x, random) } -> Same<double>;
      { L::cdf(x, x, extras, x, below) } -> Same<double>;
    } && Transforms<L> == requires(double x) { L::untransform(x); };

}  // namespace cuelbo::kernels
