// draws -> coefficients -> sums
#pragma once

#include "estimate/linear_control.hpp"
#include "estimate/side_figures.hpp"

namespace cuelbo::detail {

/// Whether q makes a discrete choice, which needs score coefficients under every estimator.
inline bool chooses(const Distribution& q) { return q.traits().base == BaseForm::mixture; }

/// One run through a request's draws. Building it enqueues the work, and takes over the workspace.
class Pass {
 public:
  Pass(Session& session, const Model& model, const Distribution& q, const Request& request);

  /// Waits for the result, which may be non-finite.
  [[nodiscard]] Estimate result() const;
  /// Of the independent units, before any multiplier.
  [[nodiscard]] kernels::Moments units() const { return tally_.units(); }
  /// Leaves the result on the back end instead, and counts a round.
  void finish(kernels::Figure* figure, double* gradient, std::uint64_t* round) const;

 private:
  void prepare_weighing(const Request& request);
  void run_span(kernels::Share span);
  void accumulate(const Chunk& chunk, Index first);
  [[nodiscard]] GradientTerms gradient_terms() const;

  const Distribution& q_;
  Recipe recipe_;
  std::optional<LinearControl> control_;
  DrawMaker maker_;
  const Plan& plan_;
  Workspace& workspace_;
  double* log_weights_;  ///< A span's.
  GroupTally tally_;
  SideFigures side_;
  kernels::WeighGroups weigh_;
  std::optional<RowTotals> tuned_sums_;
  kernels::Batch tuned_coefficients_;
};

}  // namespace cuelbo::detail
