#pragma once

#include "core/target.hpp"
#include "cuelbo/estimate.hpp"
#include "families/distribution.hpp"

namespace cuelbo::detail {

/// A bound and a gradient, in the pipeline's terms.
struct Recipe {
  EstimateOptions options;  ///< With the group size that will be used.
  Meaning meaning = Meaning::lower_bound;
  kernels::Rule rule = kernels::Rule::total;
  kernels::WeighGroups weigh{};  ///< Without its arrays.
  double likelihood_weight = 1;
  double multiplier = 1;  ///< Of the value, its error and the gradient.
  Index tuned = 0;        ///< How many of the model's own parameters take a gradient.

  [[nodiscard]] bool gradient() const { return options.gradient != Gradient::none; }
  [[nodiscard]] bool relaxed() const { return options.gradient == Gradient::gumbel; }
  [[nodiscard]] bool has_path() const {
    return gradient() && (rule == kernels::Rule::total || rule == kernels::Rule::path_only);
  }
  [[nodiscard]] bool differentiates_model() const { return has_path() || tuned > 0; }
};

/// Whether the bound is an expectation of log weights: the ELBO, perhaps with its terms reweighted.
bool is_linear(Bound::Kind kind);
Meaning meaning_of(const Bound& bound);

/// The same options, with a gradient and a number of draws.
EstimateOptions with_defaults(EstimateOptions options, const Distribution& q);

/// Refuses what is out of range or would be biased, and says what to use instead.
Recipe make_recipe(const EstimateOptions& given, const Target& target, const Distribution& q);

}  // namespace cuelbo::detail
