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

/// As in VolatilityPath: a row of stiffnesses, and one of pulls.
using Sites = Eigen::Matrix<double, 2, Eigen::Dynamic, Eigen::RowMajor>;

/// A series on a back end. As an evaluator it gives the prior plus the path's ELBO, or with a seed,
/// plus the log weight of one fresh path.
class VolatilitySeries final : public HostEvaluator {
 public:
  VolatilitySeries(Backend& backend, const Series& series, const VolatilityPriors& priors,
                   const Sites& sites, std::optional<std::uint64_t> seed = {});

  Vector run(std::span<const Volatility> sets);
  /// A mean and a variance for each time, with a column for each of a few sets.
  RowMatrix path(std::span<const Volatility> sets);
  /// Moves the sites to the best for a few sets on average, and returns the ELBO after each step.
  std::vector<double> fit_sites(Session& session, std::span<const Volatility> sets);
  [[nodiscard]] Sites sites() const;

 private:
  Vector pass(std::span<const Volatility> sets, const double* sites, kernels::Batch path = {});
  Vector compute(const Matrix& z, Matrix* gradient) override;

  const Series& series_;
  const VolatilityPriors& priors_;
  Index steps_;
  std::optional<std::uint64_t> seed_;
  std::uint32_t round_ = 0;
  Workspace resident_;
  Workspace scratch_;
  Workspace paths_;  ///< What outlasts a pass.
  const double* squares_;
  double* sites_;
  double* trial_ = nullptr;
};

}  // namespace cuelbo::detail
