// Stochastic volatility on a scaled series. The unknowns are mu, half the unconstrained coordinate
// of phi's prior, and that of sigma's. The path's q follows them, given its sites.
#pragma once

#include "models/common/series.hpp"

namespace cuelbo::detail {

struct VolatilityPriors {
  /// The default prior's limit. Returns of exactly zero would make the evidence infinite if sigma
  /// had none.
  static constexpr double kMostShock = 2;

  Prior mu;  ///< In the scaled series' terms.
  Prior phi;
  Prior sigma;
};

struct Volatility {
  static constexpr double kLargestSigma = 5;

  double mu = 0;  ///< In the scaled series' terms.
  double phi = 0;
  double sigma = 0;
  double stationary_variance = 0;

  static Volatility from_unknowns(const Eigen::Vector3d& z, const VolatilityPriors& priors);
};

/// As in VolatilityPath.
struct Sites {
  Vector stiffnesses;
  Vector pulls;
};

/// A series on a back end. As an evaluator it gives the prior plus the path's ELBO, or with a seed,
/// plus the log weight of one fresh path.
class VolatilitySeries final : public HostEvaluator {
 public:
  VolatilitySeries(Backend& backend, const Series& series, const VolatilityPriors& priors,
                   const Sites& sites, std::optional<std::uint64_t> seed = {});

  /// `path` gets a mean and a variance for each time, and a column for each set.
  Vector run(const std::vector<Volatility>& sets, RowMatrix* path = nullptr);
  /// Moves the sites to the best for these sets on average, and returns the ELBO after each step.
  std::vector<double> fit_sites(Session& session, const std::vector<Volatility>& sets,
                                Sites& sites);

 private:
  void place(const Sites& sites);
  Vector compute(const Matrix& z, Matrix* gradient) override;

  const Series& series_;
  const VolatilityPriors& priors_;
  Workspace resident_;
  Workspace scratch_;
  double* sites_;
  kernels::VolatilityPath stage_;
};

}  // namespace cuelbo::detail
