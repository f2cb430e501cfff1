// Sums over every outcome of a discrete q.
#pragma once

#include "core/session.hpp"
#include "families/discrete.hpp"

namespace cuelbo::detail {

inline constexpr double kMostEnumerated = 1 << 24;

double count_outcomes(const Distribution& q);

/// A model's log density at each outcome of a discrete family.
class Enumeration {
 public:
  Enumeration(Session& session, const Model& model, const Distribution& like);

  [[nodiscard]] double log_evidence() const { return log_evidence_; }
  /// With its gradient, and its parts. It has vanished if any outcome is impossible.
  [[nodiscard]] Estimate elbo(const Distribution& q) const;
  /// The posterior probability that each indicator is 1.
  [[nodiscard]] std::vector<double> posterior(const Distribution& like) const;
  /// The indicators of outcomes at evenly spaced shares of the posterior, one draw after another.
  [[nodiscard]] std::vector<double> draws(const Distribution& like, Index count) const;
  /// The mean log density under q, given each outcome of one choice.
  [[nodiscard]] std::vector<double> conditional_means(const std::vector<Choice>& choices,
                                                      std::size_t choice) const;

 private:
  std::vector<double> log_densities_;
  double log_evidence_;
};

}  // namespace cuelbo::detail
