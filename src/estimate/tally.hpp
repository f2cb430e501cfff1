#pragma once

#include "estimate/plan.hpp"
#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// The running mean of the groups' values on a back end, with its error.
class GroupTally {
 public:
  GroupTally(Workspace& workspace, const Plan& plan, Sampling sampling);

  /// `span` says which groups the values belong to.
  void add(const double* values, kernels::Share span);
  [[nodiscard]] kernels::Moments units() const;
  /// Everything but the gradient.
  [[nodiscard]] Estimate result() const;
  /// Runs the stage on this tally, in place of `result`.
  void finish(kernels::FinishEstimate stage) const;

 private:
  Workspace& workspace_;
  Plan plan_;
  Sampling sampling_;
  Index slot_count_;
  kernels::Moments* slots_;
  double* pair_means_;
};

/// The mean of independent units, with its error and verdict.
Estimate summarise_units(const kernels::Moments& units, Index samples);

/// A bound that is minus infinity, because some draws have no weight.
inline Estimate vanished(Index samples, Meaning meaning = Meaning::lower_bound) {
  return {-kernels::kInfinity, kernels::kInfinity, false, samples, {}, meaning};
}

}  // namespace cuelbo::detail
