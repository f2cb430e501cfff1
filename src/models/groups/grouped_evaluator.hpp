#pragma once

#include "models/groups/group_splits.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {

/// A regression with (1 | g). Its rows are in the order of their groups.
struct Grouped {
  Regression rows;
  std::vector<Index> group_rows;  ///< Each group's first row, and then the end.
  std::vector<std::string> levels;
  std::string label;
  Prior tau_prior;
  double spread = 1;  ///< As in RegressionSpec.

  [[nodiscard]] Index groups() const { return size_of(levels); }
  /// The coefficients, log tau, and the extras' logs.
  [[nodiscard]] Index dim() const { return rows.features + 1 + rows.extras(); }
};

/// How the groups' effects leave the density.
struct Marginalisation {
  kernels::Effects effects = kernels::Effects::integrated;
  Index nodes = 0;
  RowMatrix guides{};  ///< As in GroupedRows, unless the effects are integrated.
};

class GroupedEvaluator final : public Evaluator {
 public:
  /// With `keeps_moments`, each chunk leaves those of GroupedRows.
  GroupedEvaluator(const Grouped& data, const Marginalisation& marginalisation, Backend& backend,
                   bool keeps_moments = false);

  void set_guides(const RowMatrix& guides);
  void prepare(Workspace& workspace, const Evaluation& evaluation) override;
  void evaluate(const Chunk& chunk) override;
  /// Two rows for each group, and a column for each draw.
  [[nodiscard]] RowMatrix moments() const { return moments_.value().fetch(); }

 private:
  void run_crews(kernels::GroupedRows rows) const;

  const Grouped& data_;
  bool keeps_moments_;
  Workspace resident_;
  Buffer design_;
  double* guides_ = nullptr;
  GroupSplits plan_;
  kernels::GroupedRows rows_;
  kernels::NormalDensity prior_;
  kernels::FinishRegression finish_;
  std::optional<DoubleBatch> moments_;
};

}  // namespace cuelbo::detail
