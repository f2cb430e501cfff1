#pragma once

#include "core/session.hpp"

namespace cuelbo::detail {

struct PointValues {
  std::vector<double> log_densities;
  std::vector<double> gradients;          ///< One point after another, if they were asked for.
  std::vector<double> log_likelihoods{};  ///< What `prior_alone` left out.
};

/// A model at a few points, given by their deviations from a centre, one after another.
PointValues evaluate_points(Session& session, const Model& model, std::span<const double> centre,
                            std::span<const double> deviations, bool gradient);

/// The same, for an evaluator of the caller's own. With `prior_alone`, the log densities leave out
/// the likelihood.
PointValues evaluate_points(Session& session, Evaluator& evaluator, Evaluation evaluation,
                            std::span<const double> deviations, bool prior_alone = false);

}  // namespace cuelbo::detail
