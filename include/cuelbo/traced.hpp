// Models written as ordinary C++ expressions, which are recorded and differentiated.
#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cuelbo/model.hpp"

namespace cuelbo::detail {
struct Node;
struct Law;
struct Trace;
}  // namespace cuelbo::detail

namespace cuelbo::traced {

/// A number or a vector, which may depend on the unknowns. Operations act on each element, and a
/// single number goes with any length. One that cannot be done throws an InputError at once.
class CUELBO_API Value {
 public:
  Value(double number);  // NOLINT(google-explicit-constructor): so that formulas can hold numbers
  explicit Value(std::shared_ptr<const detail::Node> node);

  [[nodiscard]] std::size_t size() const;
  /// One element, counting from 0.
  [[nodiscard]] Value operator[](std::size_t index) const;
  /// One element for each of `indices`, which are data: whole numbers from 0.
  [[nodiscard]] Value operator[](const Value& indices) const;

  /// For the library's own use.
  [[nodiscard]] const std::shared_ptr<const detail::Node>& node() const { return node_; }

 private:
  std::shared_ptr<const detail::Node> node_;
};

/// A copy of the values. The name is for messages.
CUELBO_API Value data(std::string name, std::span<const double> values);
/// A table's column. Text becomes the number of its level, from 0, in the order of `levels`.
/// Yes and true are always 1.
CUELBO_API Value column(const Table& table, std::string_view name);
CUELBO_API std::vector<std::string> levels(const Table& table, std::string_view name);

CUELBO_API Value operator-(const Value& x);
CUELBO_API Value operator+(const Value& a, const Value& b);
CUELBO_API Value operator-(const Value& a, const Value& b);
CUELBO_API Value operator*(const Value& a, const Value& b);
CUELBO_API Value operator/(const Value& a, const Value& b);
/// Comparisons give 1 or 0.
CUELBO_API Value operator<(const Value& a, const Value& b);
CUELBO_API Value operator>(const Value& a, const Value& b);
CUELBO_API Value operator<=(const Value& a, const Value& b);
CUELBO_API Value operator>=(const Value& a, const Value& b);
/// `a` where the condition is not 0, and `b` elsewhere. The side not taken may be NaN.
CUELBO_API Value where(const Value& condition, const Value& a, const Value& b);
CUELBO_API Value min(const Value& a, const Value& b);
CUELBO_API Value max(const Value& a, const Value& b);

CUELBO_API Value abs(const Value& x);
CUELBO_API Value square(const Value& x);
CUELBO_API Value sqrt(const Value& x);
/// A negative x needs an exponent that is one constant whole number.
CUELBO_API Value pow(const Value& x, const Value& exponent);
CUELBO_API Value exp(const Value& x);
CUELBO_API Value expm1(const Value& x);
CUELBO_API Value log(const Value& x);
CUELBO_API Value log1p(const Value& x);
CUELBO_API Value sin(const Value& x);
CUELBO_API Value cos(const Value& x);
CUELBO_API Value atan(const Value& x);
CUELBO_API Value tanh(const Value& x);
CUELBO_API Value lgamma(const Value& x);  ///< For x > 0.
CUELBO_API Value logit(const Value& p);
CUELBO_API Value inv_logit(const Value& x);
CUELBO_API Value softplus(const Value& x);  ///< log(1 + exp x).
CUELBO_API Value normal_cdf(const Value& x);
CUELBO_API Value normal_log_cdf(const Value& x);
/// log(exp a + exp b), for each element.
CUELBO_API Value log_add_exp(const Value& a, const Value& b);

/// Each of these three gives one number.
CUELBO_API Value sum(const Value& x);
CUELBO_API Value log_sum_exp(const Value& x);
CUELBO_API Value dot(const Value& a, const Value& b);
/// The matrix with these columns of data, times a vector with one element for each column.
CUELBO_API Value product(const std::vector<Value>& columns, const Value& coefficients);
/// The parts, end to end.
CUELBO_API Value join(const std::vector<Value>& parts);
/// The lower Cholesky factor of a matrix. A square matrix is a vector of its rows, end to end.
CUELBO_API Value cholesky(const Value& matrix);

/// A recurrence, whose state is a few numbers. `step` is called once, and gives the next state from
/// the present one. It sees each number as a vector with an element for each step, so it can mix
/// them with data of that length, element by element. The result is the state before each step.
using Step = std::function<std::vector<Value>(const std::vector<Value>& state)>;
CUELBO_API std::vector<Value> scan(const std::vector<Value>& start, std::size_t steps,
                                   const Step& step);

/// A density or mass with all its constants, and its parameters.
class CUELBO_API Distribution {
 public:
  explicit Distribution(std::shared_ptr<const detail::Law> law) : law_(std::move(law)) {}

  /// One value for each element of x, or one in all for a distribution of vectors or matrices.
  /// Outside the support it is minus infinity, but data there are refused.
  [[nodiscard]] Value log_density(const Value& x) const;

  /// For the library's own use.
  [[nodiscard]] const detail::Law& law() const { return *law_; }

 private:
  std::shared_ptr<const detail::Law> law_;
};

CUELBO_API Distribution normal(const Value& mean, const Value& sd);
CUELBO_API Distribution half_normal(const Value& scale);
CUELBO_API Distribution log_normal(const Value& log_mean, const Value& log_sd);
CUELBO_API Distribution student_t(const Value& degrees, const Value& location, const Value& scale);
CUELBO_API Distribution cauchy(const Value& location, const Value& scale);
CUELBO_API Distribution half_cauchy(const Value& scale);
CUELBO_API Distribution laplace(const Value& location, const Value& scale);
CUELBO_API Distribution logistic(const Value& location, const Value& scale);
CUELBO_API Distribution exponential(const Value& rate);
CUELBO_API Distribution gamma(const Value& shape, const Value& rate);
CUELBO_API Distribution inverse_gamma(const Value& shape, const Value& scale);
CUELBO_API Distribution weibull(const Value& shape, const Value& scale);
CUELBO_API Distribution beta(const Value& a, const Value& b);
CUELBO_API Distribution uniform(const Value& low, const Value& high);
CUELBO_API Distribution dirichlet(const Value& concentrations);
/// Of the `join` of one column for each of the means. The rows are independent. `root` is the
/// Cholesky factor of their covariance, or of their correlations if there are `sds`.
CUELBO_API Distribution multivariate_normal(const std::vector<Value>& means, const Value& root,
                                            const Value& sds = 1);
/// Of a `correlation_root`. With eta = 1, all correlation matrices are equally likely.
CUELBO_API Distribution lkj(const Value& eta);

CUELBO_API Distribution bernoulli(const Value& probability);
CUELBO_API Distribution bernoulli_logit(const Value& log_odds);
CUELBO_API Distribution bernoulli_probit(const Value& score);
CUELBO_API Distribution binomial(const Value& trials, const Value& probability);
CUELBO_API Distribution binomial_logit(const Value& trials, const Value& log_odds);
CUELBO_API Distribution poisson(const Value& mean);
CUELBO_API Distribution poisson_log(const Value& log_mean);
/// Its variance is mean + mean^2 / phi.
CUELBO_API Distribution negative_binomial(const Value& mean, const Value& phi);
/// Over 0, 1, ..., in proportion to one vector of probabilities that serves all the elements.
CUELBO_API Distribution categorical(const Value& probabilities);

inline constexpr double kNoLimit = std::numeric_limits<double>::infinity();
/// Given that the value is from `low` to `high`. Either may be infinite.
CUELBO_API Distribution truncated(const Distribution& whole, const Value& low,
                                  const Value& high = kNoLimit);
/// Of data that record any value beyond a limit as the limit itself.
CUELBO_API Distribution censored(const Distribution& whole, const Value& low,
                                 const Value& high = kNoLimit);
/// In proportion to the weights, which are one for each part and may differ by row.
CUELBO_API Distribution mixture(const std::vector<Value>& weights,
                                const std::vector<Distribution>& parts);
CUELBO_API Distribution mixture(const Value& weights, const std::vector<Distribution>& parts);

/// The likelihood of a regression, for data, given its linear predictor and its other parameters:
/// `likelihood(Likelihood::negbin, log_mean, {phi})`.
CUELBO_API Distribution likelihood(Likelihood which, const Value& predictor,
                                   const std::vector<Value>& extras = {},
                                   const std::optional<Value>& trials = {});

/// Records a model's unknowns and the terms of its log joint. Constrained unknowns bring their own
/// Jacobians. Results name a vector's elements from 1, as "theta[1]".
class CUELBO_API Builder {
 public:
  explicit Builder(std::string name = "traced");
  Builder(Builder&& other) noexcept;
  Builder& operator=(Builder&& other) noexcept;
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  Value real(const std::string& name, std::size_t size = 1);
  Value positive(const std::string& name, std::size_t size = 1);
  Value interval(const std::string& name, double low, double high, std::size_t size = 1);
  /// Positive, with a sum of 1.
  Value simplex(const std::string& name, std::size_t size);
  /// Increasing.
  Value ordered(const std::string& name, std::size_t size);
  /// The Cholesky factor of a `size` by `size` correlation matrix. Results give the correlations.
  Value correlation_root(const std::string& name, std::size_t size);

  /// Parameters that `fit` optimises along with q, from these values (variational EM).
  Value tuned(const std::string& name, const std::vector<double>& start);
  Value tuned_positive(const std::string& name, const std::vector<double>& start);

  /// A term of the prior: a density of x, or any log density, summed over its elements.
  void prior(const Value& x, const Distribution& distribution);
  void prior(const Value& log_density);
  /// A term of the likelihood: a density of the data y, or one's own log density of each element.
  void observe(const Value& y, const Distribution& distribution);
  void observe(const Value& y, const Value& log_density, bool discrete = false);

  /// Adds a derived value to the posterior summary.
  void report(const std::string& name, const Value& value);

  [[nodiscard]] Model build() const;

 private:
  [[nodiscard]] detail::Trace& trace() const;

  std::unique_ptr<detail::Trace> trace_;
};

}  // namespace cuelbo::traced
