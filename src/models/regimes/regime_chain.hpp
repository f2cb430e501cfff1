// Markov switching on a standardised series: its unknowns, and their log joint density.
#pragma once

#include "models/regimes/regime_priors.hpp"

namespace cuelbo::detail {

struct Regimes {
  Vector means;
  Vector sds;
  Matrix transition;  ///< From the row's state to the column's.

  /// The unknowns are the means, the first log sd, the logs of the rises in log sd, and each move's
  /// log odds against staying. Rising sds give every regime one label.
  static Regimes from_unknowns(const Vector& z, Index states);
  static Index count_unknowns(Index states) { return states * (states + 1); }
};

/// A series on a back end.
class RegimeSeries final : public HostEvaluator {
 public:
  /// Only an evaluator needs the priors, which must outlive it.
  RegimeSeries(Backend& backend, const Series& series, Index states,
               const RegimePriors* priors = nullptr);

  struct Pass {
    Vector log_likelihoods;
    Matrix counts;            ///< A column for each set of regimes, with the rows of RegimeCount.
    RowMatrix probabilities;  ///< Of each state at each time, averaged over the sets.
  };
  enum class Wanted { likelihood, counts, probabilities };
  Pass run(const std::vector<Regimes>& sets, Wanted wanted);

 private:
  Vector compute(const Matrix& z, Matrix* gradient) override;

  Workspace scratch_;
  Buffer series_;
  Index length_;
  Index states_;
  double constant_;  ///< Added to every log likelihood.
  const RegimePriors* priors_;
};

}  // namespace cuelbo::detail
