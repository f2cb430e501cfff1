#pragma once

#include "base/linear_algebra.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {

/// Where each row's term is taken. The members are as in kernels::ExpandRows.
struct RowRule {
  std::vector<kernels::PredictorNode> nodes;
  std::vector<kernels::ExtrasNode> extras_nodes;
  double least_sd = 1;
  bool concave = false;
  bool from_anchors = false;
};

/// What to sum besides the terms, and what spreads the predictors.
struct RowShape {
  enum class Products : std::uint8_t { none, diagonal, all };

  Products products = Products::none;
  /// As in Spread, over the coefficients and then the extras.
  const Matrix* whitener = nullptr;
  bool spreads = false;  ///< Whether the whitener gives the predictors their sds.
  bool whitens = false;  ///< Whether each row is multiplied by it before its products are taken.
  const Vector* sds = nullptr;
};

/// Sums over rows. A row of the design counts as having a 0 for each extra.
struct RowTotalsOfTerms {
  Vector terms;  ///< One for each of kernels::TermRows.
  /// The rows of the design times their slopes, and then times each mixed derivative, as columns.
  Matrix pulls{};
  /// Their outer products times their curvatures: a lower triangle, or its diagonal as a column.
  Matrix products{};

  [[nodiscard]] double of(Index row) const { return terms[row]; }
};

/// Sums a regression's terms and their derivatives on a back end, always in double. Beside the data
/// it keeps one number for each row.
class RowExpansion {
 public:
  RowExpansion(const Regression& regression, Backend& backend);

  /// Sets the coefficients about which `sum` works.
  void centre_on(const Vector& coefficients);
  /// The linear predictors there, less their anchors.
  [[nodiscard]] std::vector<double> centres() const;

  [[nodiscard]] RowTotalsOfTerms sum(const RowRule& rule, const RowShape& shape = {});

 private:
  /// With all but its batches and its rows.
  [[nodiscard]] kernels::ExpandRows plan(const RowRule& rule, Index capacity);
  void expand(kernels::ExpandRows stage, kernels::Share rows) const;
  void transpose(kernels::Share rows, const kernels::Batch& columns, double* staging) const;
  [[nodiscard]] RowTotalsOfTerms sum_columns(const RowRule& rule, const RowShape& shape);
  [[nodiscard]] RowTotalsOfTerms sum_codes(const RowRule& rule, const RowShape& shape);

  const Regression& r_;
  Backend& backend_;
  Index dim_;
  Buffer design_;
  Buffer shift_;
  Buffer observed_;
  Buffer centres_;
  Workspace scratch_;
};

/// The kernel's arguments for these logarithms of the extras.
kernels::PerExtra<double> prepare_extras(const Regression& regression,
                                         const kernels::PerExtra<double>& logs);

}  // namespace cuelbo::detail
