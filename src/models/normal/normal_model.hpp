// What the two forms of normal(y) share.
#pragma once

#include "base/moments.hpp"
#include "cuelbo/model.hpp"
#include "formula/given_priors.hpp"

namespace cuelbo::detail {

/// mu ~ N(mean, 1 / (weight tau)), with the precision tau ~ Gamma(shape, rate).
struct NormalGamma {
  double mean = 0;
  double weight = 0;
  double shape = 0;
  double rate = 0;

  [[nodiscard]] double log_normaliser() const;
  [[nodiscard]] std::string describe_mean() const;
};

/// normal(y) with priors of the user's for mu or sigma, which are not conjugate. One that is not
/// named keeps its part of `conjugate`.
Model make_normal_under_priors(ModelInfo info, const Moments& y, const NormalGamma& conjugate,
                               std::span<const NamedPrior> named);

}  // namespace cuelbo::detail
