#include "models/regression/local_rows.hpp"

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
      dispersion_root_(Vector::Zero(scale_.cols())),
      couplings_(Vector::Zero(r_.rows)),
      spreads_(r_.rows),
      block_rows_(4 * std::clamp<Index>((1 << 14) / evaluation.capacity, 8, 1024)),
      sums_(workspace.zeros<double>(3 * r_.rows)) {
  if (r_.has_dispersion) dispersion_root_ = scale_.bottomRows(1).transpose();
  for (Index first = 0; first < r_.rows; first += kBandRows) {
    const Index count = std::min(kBandRows, r_.rows - first);
    Matrix roots =
        as_rows(r_.design, r_.features).middleRows(first, count) * scale_.topRows(r_.features);
    if (r_.has_dispersion) {
      couplings_.segment(first, count) = roots * dispersion_root_ / dispersion_root_.squaredNorm();
      roots -= couplings_.segment(first, count) * dispersion_root_.transpose();
    }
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
  // With a stride of 0, every row reads the log dispersion.
  const kernels::Batch dispersion{rows.deviation.from_row(r_.features, backend.real_bytes()).values,
                                  0};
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
    if (r_.has_dispersion) add(1, dispersion);
    add(2, stage_.noise);
  }
}

DenseGradient LocalSum::gradient() const {
  const std::vector<double> fetched = workspace_.fetch(sums_, 3 * r_.rows);
  const Matrix sums = weight_ * as_columns(fetched, r_.rows);
  const auto x = as_rows(r_.design, r_.features);
  const Index p = r_.features;
  Vector location = Vector::Zero(scale_.rows());
  location.head(p) = x.transpose() * sums.col(0);
  // The chunks carried the couplings' pull on the dispersion's deviation, which its mean leaves
  // alone.
  if (r_.has_dispersion) location[p] = -couplings_.dot(sums.col(0));

  // A row's root t = S^T x splits into its coupling along the dispersion's root, and a remainder
  // whose length is its spread.
  Matrix scale = Matrix::Zero(scale_.rows(), scale_.cols());
  const double variance = r_.has_dispersion ? dispersion_root_.squaredNorm() : 1;
  for (Index first = 0; first < r_.rows; first += kBandRows) {
    const Index count = std::min(kBandRows, r_.rows - first);
    const auto couplings = couplings_.segment(first, count);
    const auto spreads = spreads_.segment(first, count).array();
    const Vector per_spread =
        (spreads > 0).select(sums.col(2).segment(first, count).array() / spreads, 0);
    const Vector per_coupling = sums.col(1).segment(first, count) / variance;
    const Matrix remainders =
        x.middleRows(first, count) * scale_.topRows(p) - couplings * dispersion_root_.transpose();
    const Matrix of_roots =
        per_spread.asDiagonal() * remainders + per_coupling * dispersion_root_.transpose();
    scale.topRows(p) += x.middleRows(first, count).transpose() * of_roots;
    if (r_.has_dispersion) {
      scale.row(p) += per_coupling.transpose() * remainders - couplings.transpose() * of_roots;
    }
  }
  return {flatten(location), flatten(scale)};
}

}  // namespace cuelbo::detail
