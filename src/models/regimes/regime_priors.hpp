// The priors of regimes(r), on the standardised series.
#pragma once

#include "models/common/series.hpp"

namespace cuelbo::detail {

struct RegimePriors {
  /// Each row of the transition matrix is Dirichlet, with this for staying and 1 for each move.
  static constexpr double kStay = 3;

  /// A prior that takes the place of one chance's marginal under that Dirichlet. The rest of its
  /// row is shared out as before.
  struct Chance {
    Index from = 0;
    Index to = 0;
    kernels::PriorDensity given;
    kernels::PriorDensity replaced;
  };

  std::vector<kernels::PriorDensity> means;
  std::vector<kernels::PriorDensity> sds;
  std::vector<Chance> chances;
  /// The log probability that independent sds from these priors would rise, as they are held to.
  double log_rising = 0;
  /// The scale of the variances' default inverse gamma.
  double variance_scale = 0;

  std::vector<Parameter> parameters;  ///< As a fit reports them.
  std::vector<StatedPrior> stated;
};

RegimePriors choose_regime_priors(const Series& series, Index states,
                                  std::span<const NamedPrior> named);

}  // namespace cuelbo::detail
