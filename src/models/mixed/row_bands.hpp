// A mixed model's rows as compiled programs, and their log densities about given predictors.
#pragma once

#include "models/laws/row_program.hpp"
#include "models/mixed/effects_field.hpp"

namespace cuelbo::detail {

/// Consecutive rows of the field.
struct RowPart {
  Index first;
  RowProgram program;

  [[nodiscard]] Index end() const { return first + program.rows; }
};

/// Whole leaves, which are the first layer's groups: several in one part, or one in several.
struct RowBand {
  Index first_leaf = 0;
  Index leaves = 0;
  std::vector<RowPart> parts{};
};

struct RowBands {
  RowBands(const ResponseLaw& law, const EffectsField& field, ObservedRows all);

  ObservedRows seen;             ///< In the table's order.
  std::vector<Index> leaf_rows;  ///< Where each leaf starts, and the last ends.
  std::vector<RowBand> bands;
};

/// A rule for the standard normal in a row's predictors that is exact to the fifth degree.
class Stencil {
 public:
  explicit Stencil(Index outputs);

  /// The log densities at centre + root z, with a row for each of the program's. The centres and
  /// the flattened roots are columns.
  RowEvaluator::Cells evaluate(RowEvaluator& evaluator, const RowProgram& program,
                               const Vector& nuisances, const Eigen::Ref<const Matrix>& centres,
                               const Eigen::Ref<const Matrix>& roots) const;
  /// A column for each row: its log density, its slopes, and minus its second derivatives. They
  /// come from points at about the row's own step.
  [[nodiscard]] Matrix differentiate(RowEvaluator& evaluator, const RowProgram& program,
                                     const Vector& nuisances,
                                     const Eigen::Ref<const Matrix>& centres,
                                     const Eigen::Ref<const Eigen::RowVectorXd>& steps) const;

  /// With a column for each point: 1, z, and z z^T flattened.
  RowMatrix powers;
  /// The same with the identity taken from the last, and times the points' weights.
  RowMatrix weighted;
};

/// A step that is small beside the curvature of any ordinary row.
double usual_step(const ResponseLaw& law, const Vector& nuisances);

}  // namespace cuelbo::detail
