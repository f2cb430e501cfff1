#pragma once

#include "families/sampler.hpp"

namespace cuelbo::detail {

/// One of a discrete q's independent choices.
struct Choice {
  Index first = 0;  ///< Its first indicator.
  /// A Bernoulli has two outcomes and one indicator, which is that of its first.
  Index indicators = 0;
  std::vector<double> log_probabilities;
};

std::vector<Choice> choices_of(const Distribution& q);
/// The probability that each indicator is 1.
std::vector<double> indicator_means(const Distribution& q);
/// Minus infinity unless z is one of q's outcomes.
double log_mass(const std::vector<Choice>& choices, std::span<const double> z);

/// The same family with other logits.
inline Distribution with_logits(const Distribution& q, std::vector<double> logits) {
  return {q.family(), q.dim(), 0, std::move(logits), q.outcomes()};
}

std::unique_ptr<Sampler> bind_discrete(const Distribution& q, Workspace& workspace,
                                       const Sampled& sampled);

}  // namespace cuelbo::detail
