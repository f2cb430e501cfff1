// Markov switching on a standardised series: its unknowns, their prior, and the likelihood.
#pragma once

#include "latent/support.hpp"

namespace cuelbo::detail {

struct Regimes {
  /// Dirichlet parameters, against 1 for each move.
  static constexpr double kStay = 9;
  /// The scale of each variance's InverseGamma(1) prior. It keeps a regime from collapsing onto
  /// returns of exactly zero.
  static constexpr double kVarianceScale = 0.1;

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
  /// `constant` is added to every log likelihood.
  RegimeSeries(Backend& backend, const std::vector<double>& series, Index states, double constant);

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
  double constant_;
};

}  // namespace cuelbo::detail
