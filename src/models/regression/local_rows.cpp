#include "models/regression/local_rows.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

namespace cuelbo::detail {
namespace {

/// The host works through the design in bands, so that no second copy of it is made.
constexpr Index kBandRows = 1024;

}  // namespace

LocalSum::LocalSum(const Regression& regression, Workspace& workspace, const Evaluation& evaluation)
    : r_(regression),
      workspace_(workspace),
      source_(evaluation.local_noise),
      weight_(evaluation.likelihood_weight),
      scale_(as_rows(evaluation.local_scale, size_of(evaluation.centre))),
      extra_roots_(scale_.bottomRows(r_.extras())),
      couplings_(r_.rows, r_.extras()),
      spreads_(r_.rows),
      block_rows_(4 * std::clamp<Index>((1 << 14) / evaluation.capacity, 8, 1024)),
      sums_(workspace.zeros<double>((2 + r_.extras()) * r_.rows)) {
  const Matrix covariance = extra_roots_ * extra_roots_.transpose();
  extra_precision_ = covariance.llt().solve(Matrix::Identity(r_.extras(), r_.extras()));
  for (Index first = 0; first < r_.rows; first += kBandRows) {
    const Index count = std::min(kBandRows, r_.rows - first);
    Matrix roots =
        as_rows(r_.design, r_.features).middleRows(first, count) * scale_.topRows(r_.features);
    const Matrix covariances = roots * extra_roots_.transpose();
    const Matrix couplings = covariances * extra_precision_;
    couplings_.middleRows(first, count) = couplings;
    roots -= couplings * extra_roots_;
    spreads_.segment(first, count) = roots.rowwise().norm();
  }
  stage_.couplings = workspace.reals(flatten(couplings_));
  stage_.spreads = workspace.reals(flatten(spreads_));
  stage_.noise = workspace.batch(block_rows_, evaluation.capacity);
  stage_.slopes = workspace.batch(block_rows_, evaluation.capacity);
}

void LocalSum::run(const kernels::RegressionRows& rows, Index first_draw) {
  Backend& backend = workspace_.backend();
  backend.zero(rows.sums.data, to_size(rows.sums.per_split * rows.sums.stride) * sizeof(double));
  stage_.regression = rows;
  stage_.draws = rows.draws;
  for (stage_.first = 0; stage_.first < r_.rows; stage_.first += block_rows_) {
    const Index count = stage_.rows = std::min(block_rows_, r_.rows - stage_.first);
    backend.run(kernels::DrawNoise{
        {rows.draws, count}, source_, first_draw, stage_.noise, stage_.first / 4});
    backend.run(stage_);
    const auto add = [&](Index sum, const kernels::Batch& factor) {
      backend.run(kernels::RowSum{{count, rows.draws},
                                  rows.draws,
                                  count,
                                  stage_.slopes,
                                  factor,
                                  sums_ + sum * r_.rows + stage_.first});
    };
    add(0, {});
    add(1, stage_.noise);
    // With a stride of 0, every row reads the same deviations.
    for (Index k = 0; k < r_.extras(); ++k)
      add(2 + k, {rows.deviation.from_row(r_.features + k, backend.real_bytes()).values, 0});
  }
}

DenseGradient LocalSum::gradient() const {
  const std::vector<double> fetched = workspace_.fetch(sums_, (2 + r_.extras()) * r_.rows);
  const Matrix sums = weight_ * as_columns(fetched, r_.rows);
  const auto x = as_rows(r_.design, r_.features);
  const Index p = r_.features;
  Vector location = Vector::Zero(scale_.rows());
  location.head(p) = x.transpose() * sums.col(0);
  // The chunks carried the couplings' pull on the extras' deviations, which their means leave
  // alone.
  location.tail(r_.extras()) = -couplings_.transpose() * sums.col(0);

  // A row's root t = S^T x splits into its couplings along the extras' roots, and a remainder whose
  // length is its spread.
  Matrix scale = Matrix::Zero(scale_.rows(), scale_.cols());
  for (Index first = 0; first < r_.rows; first += kBandRows) {
    const Index count = std::min(kBandRows, r_.rows - first);
    const Matrix couplings = couplings_.middleRows(first, count);
    const auto spreads = spreads_.segment(first, count).array();
    const Vector per_spread =
        (spreads > 0).select(sums.col(1).segment(first, count).array() / spreads, 0);
    const Matrix per_coupling = Matrix(sums.block(first, 2, count, r_.extras())) * extra_precision_;
    const Matrix remainders =
        x.middleRows(first, count) * scale_.topRows(p) - couplings * extra_roots_;
    const Matrix of_roots = per_spread.asDiagonal() * remainders + per_coupling * extra_roots_;
    scale.topRows(p) += x.middleRows(first, count).transpose() * of_roots;
    scale.bottomRows(r_.extras()) +=
        per_coupling.transpose() * remainders - couplings.transpose() * of_roots;
  }
  return {flatten(location), flatten(scale)};
}

}  // namespace cuelbo::detail
