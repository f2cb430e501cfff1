// The products of a design that is kept as codes. A row has so few entries that the host takes
// them.
#pragma once

#include "models/regression/row_expansion.hpp"

namespace cuelbo::detail {

/// Each row's linear predictor, less its anchor.
std::vector<double> coded_predictors(const Regression& regression,
                                     std::span<const double> coefficients);

/// The parts of RowExpansion::sum that read the design.
class CodedProducts {
 public:
  /// A predictor's sd, and its coupling to each extra.
  static constexpr Index kRootRows = 1 + kernels::kMostExtras;

  CodedProducts(const Regression& regression, const RowShape& shape);

  [[nodiscard]] bool spreads() const { return covariance_.size() > 0; }
  /// Those numbers for each row in turn.
  [[nodiscard]] std::vector<double> roots_of(kernels::Share rows) const;
  /// `terms` has those of each row in turn, as far as its curvature.
  void add(kernels::Share rows, std::span<const double> terms);
  /// Sets the pulls and the products, given the terms' totals.
  void finish(RowTotalsOfTerms& totals);

 private:
  const CodedMatrix& x_;
  bool whole_;
  Vector common_;
  Matrix covariance_;   ///< Of the coefficients given the extras, or its diagonal as a column.
  Vector with_common_;  ///< The covariance times the common row.
  Matrix couplings_;    ///< A column for each coefficient.
  Matrix sums_;         ///< For each column, its excesses times each of a row's terms.
  Matrix products_;
};

}  // namespace cuelbo::detail
