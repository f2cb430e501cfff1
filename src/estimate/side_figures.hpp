#pragma once

#include "estimate/recipe.hpp"
#include "estimate/tally.hpp"

namespace cuelbo::detail {

/// What an estimate reports besides its bound, from the same draws: the ELBO's two terms, the curve
/// against K, and the figures that pool every draw.
class SideFigures {
 public:
  SideFigures(Workspace& workspace, const Plan& plan, const Recipe& recipe);

  /// Where a span's log likelihoods go, from this draw on. Null if they are not wanted.
  [[nodiscard]] double* log_likelihoods(Index draw) const {
    return log_likelihoods_ == nullptr ? nullptr : log_likelihoods_ + draw;
  }
  /// Call it before the log weights are replaced by coefficients.
  void add(const double* log_weights, kernels::Share span);
  void add_values(const double* values, kernels::Share span);
  void finish(Estimate& estimate) const;

 private:
  void keep(const double* numbers, Index count);

  Workspace& workspace_;
  const Plan& plan_;
  const Recipe& recipe_;
  double* log_likelihoods_ = nullptr;
  double* subgroup_values_ = nullptr;
  double* means_ = nullptr;
  std::vector<GroupTally> terms_;
  std::vector<GroupTally> curve_;  ///< At K = 1, 2, 4, ... below the bound's own.
  std::vector<double> pooled_;
};

}  // namespace cuelbo::detail
