#pragma once

#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// Gives a Posterior the values that a model reports, at draws of its unknowns.
class ReportedValues {
 public:
  /// The model must outlive it.
  ReportedValues(const Model& model, std::span<const double> centre, std::uint64_t seed);

  /// With a column for each draw, less the centre. `sums` is as for a Posterior.
  void add(Matrix deviations, std::span<const double> log_weights,
           const OffsetSums* sums = nullptr);
  /// As in kernels::OffsetRule.
  [[nodiscard]] bool is_relative(Index i) const;
  [[nodiscard]] WeightedSample sample() const { return posterior_.sample(); }

  /// Leaves this with no draws.
  void move_into(Integral& integral);

 private:
  [[nodiscard]] Matrix constrain(const Matrix& points) const;

  const Model& model_;
  Vector centre_;
  Vector origin_;  ///< The values at the centre.
  Posterior posterior_;
  std::optional<Posterior> unknowns_;
};

}  // namespace cuelbo::detail
