// A regression a row at a time: its terms on the host, and its predictions.
#pragma once

#include "core/pointwise.hpp"
#include "formula/design.hpp"
#include "infer/common/predictions.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {

ObservedRows observed_rows(const RegressionSpec& spec);

/// The rows' log likelihoods at some draws of the unknowns, which are columns. The coefficients
/// come first, and the extras' logarithms start at `first_extra`. All must outlive it.
class RowTerms {
 public:
  RowTerms(const Regression& regression, const Matrix& unknowns, Index first_extra);

  /// At each draw: the linear predictor less the row's anchor,
  [[nodiscard]] Vector centred(Index row) const;
  /// and the part of the log likelihood that does not involve it, given the row's constant.
  [[nodiscard]] Vector rest(Index row, double constant) const;
  /// The part that does.
  [[nodiscard]] ScalarKernel::Term term(Index row, double centred, Index draw) const {
    const double* pair = &r_.observed[to_size(2 * row)];
    return r_.kernel->term(centred, {pair[0], pair[1]}, prepared_[to_size(draw)].items);
  }

 private:
  [[nodiscard]] Vector normalisers(Index row) const;

  const Regression& r_;
  const Matrix& unknowns_;
  Index first_extra_;
  std::vector<kernels::PerExtra<double>> prepared_;
  Vector shared_normalisers_;
};

/// What the kernels leave out of the log likelihood of one of the observed rows.
double constant_of(const Regression& regression, const ObservedRows& seen, Index row);

Regression drop_row(Regression regression, Index row, double constant);

/// The coefficients' priors, each under the name of its term, and then the extras'. A g-prior has
/// no width to change, and gives none.
std::vector<NamedDensity> list_priors(const Regression& regression, const ModelInfo& info);
Regression replace_priors(Regression regression, std::span<const kernels::PriorDensity> priors);

/// Among ordered classes, the first cut takes the intercept's place and is subtracted. This puts it
/// after the slopes, where the other cuts follow it.
void put_cut_last(std::span<double> design, Index features);
/// The design's columns, in the order of their coefficients.
std::vector<double> encode_coefficients(const Design& design, const TableData& table,
                                        const Rows& rows);

/// Its predictors leave out any group effect. The extras start at `first_extra` among the fit's
/// reported values.
RowDraws draw_regression_rows(const Fit& fit, const TableData& table, const Rows& rows,
                              Index first_extra);

}  // namespace cuelbo::detail
