#pragma once

#include <optional>

#include "formula/prior.hpp"

namespace cuelbo::detail {

/// One entry of priors=c(...).
struct NamedPrior {
  std::string name;
  Prior prior;

  /// Whether it names this parameter. Spaces and backticks do not count, and `Intercept` stands for
  /// `(Intercept)`.
  [[nodiscard]] bool names(std::string_view parameter) const;
};

/// The option that gives these priors, such as "priors=c(phi=exponential(1))".
std::string write_priors(std::span<const NamedPrior> priors);

/// Hands a call's priors to a model's parameters. The priors must outlive it.
class GivenPriors {
 public:
  explicit GivenPriors(std::span<const NamedPrior> given) : given_(given), taken_(given.size()) {}

  /// The prior given for this parameter, if any. Refuses one with another support.
  std::optional<Prior> take(std::string_view parameter, Interval support);
  /// The same, for a parameter that can be held to any support within its range.
  std::optional<Prior> take_within(std::string_view parameter, Interval range);
  /// Refuses a prior that no parameter has taken, and offers the names that were asked for.
  void refuse_unknown() const;

 private:
  const NamedPrior* find(std::string_view parameter);

  std::span<const NamedPrior> given_;
  std::vector<std::string> taken_;  ///< For each prior, the parameter that took it.
  std::vector<std::string> asked_;
};

}  // namespace cuelbo::detail
