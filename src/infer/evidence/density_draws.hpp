// Importance sampling of a density, from any member of a family.
#pragma once

#include "families/distribution.hpp"
#include "infer/common/budget.hpp"
#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// Gives a Posterior the values that a model reports, at draws of its unknowns.
class ReportedValues {
 public:
  /// The model must outlive it.
  ReportedValues(const Model& model, std::span<const double> centre, std::uint64_t seed);

  /// With a column for each draw, less the centre.
  void add(Matrix deviations, std::span<const double> log_weights);

  /// Leaves this with no draws.
  void move_into(Integral& integral);

 private:
  [[nodiscard]] Matrix constrain(const Matrix& points) const;
  [[nodiscard]] bool is_relative(Index i) const;

  const Model& model_;
  Vector centre_;
  Vector origin_;  ///< The values at the centre.
  Posterior posterior_;
  std::optional<Posterior> unknowns_;
};

Integral sample_density(Session& session, const Model& model, const Distribution& proposal,
                        const Budget& budget, std::uint64_t seed);

/// Makes the posterior that of the normal about the fit's density, or else of q, where the model
/// has a density.
void summarise_by_normal(const Job& job, const Fitted& fitted, Integral& integral);

}  // namespace cuelbo::detail
