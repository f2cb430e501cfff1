#include "models/common/support.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "base/hermite.hpp"
#include "base/text.hpp"
#include "infer/common/quantiles.hpp"

namespace cuelbo::detail {

double band_sds(const FitOptions& options) { return sds_covering(options.coverage); }

std::pair<Vector, Vector> pool_moments(const RowMatrix& moments) {
  const Vector means = every_other(moments, 0).rowwise().mean();
  return {means, (every_other(moments, 1) + (every_other(moments, 0).colwise() - means).cwiseAbs2())
                     .rowwise()
                     .mean()
                     .cwiseSqrt()};
}

void HostEvaluator::prepare(Workspace& workspace, const Evaluation& evaluation) {
  workspace_ = &workspace;
  centre_ = as_vector(evaluation.centre);
  log_densities_ = workspace.per_draw(evaluation.capacity);
  gradients_ = workspace.array<double>(evaluation.capacity * centre_.size());
}

void HostEvaluator::evaluate(const Chunk& chunk) {
  const Index dim = centre_.size();
  Matrix gradient(dim, chunk.gradient ? chunk.draws : 0);
  const Vector values = compute(
      as_columns(workspace_->fetch(chunk.deviation, dim, chunk.draws), dim).colwise() + centre_,
      chunk.gradient ? &gradient : nullptr);
  Backend& backend = workspace_->backend();
  backend.upload(log_densities_, values.data(), to_size(values.size()) * sizeof(double));
  if (chunk.gradient)
    backend.upload(gradients_, gradient.data(), to_size(gradient.size()) * sizeof(double));
  backend.run(kernels::ImportDensities{
      {{chunk.draws, dim}, log_densities_, chunk.gradient ? gradients_ : nullptr},
      chunk.log_weights,
      chunk.gradient});
}

DoubleBatch::DoubleBatch(Workspace& workspace, Index rows, Index draws)
    : workspace_(workspace),
      rows_(rows),
      draws_(draws),
      stride_(kernels::round_up(draws, kernels::LongStage::kGrain)),
      data_(workspace.array<double>(rows * stride_)) {}

DoubleBatch::DoubleBatch(Workspace& workspace, const Matrix& values)
    : DoubleBatch(workspace, values.rows(), values.cols()) {
  RowMatrix padded(rows_, stride_);
  padded.leftCols(draws_) = values;
  padded.rightCols(stride_ - draws_).colwise() = values.col(0);
  workspace.backend().upload(data_, padded.data(), to_size(padded.size()) * sizeof(double));
}

RowMatrix DoubleBatch::fetch() const {
  return as_rows(workspace_.fetch(data_, rows_ * stride_), stride_).leftCols(draws_);
}

kernels::Batch place_columns(Workspace& workspace, const RowMatrix& values) {
  const kernels::Batch batch = workspace.batch(values.rows(), values.cols());
  for (Index i = 0; i < values.rows(); ++i)
    workspace.backend().upload(batch.row<double>(i), values.row(i).data(),
                               to_size(values.cols()) * sizeof(double));
  return batch;
}

Index draws_at_once(const Backend& backend, Index scratch_numbers) {
  const Index most_numbers = Index{1} << (backend.device() == Device::cuda ? 26 : 21);
  return std::max<Index>(most_numbers / scratch_numbers / kernels::kDrawPadding, 1) *
         kernels::kDrawPadding;
}

kernels::Quadrature place_quadrature(Workspace& workspace, Index nodes) {
  const auto [points, weights] = gauss_hermite(nodes);
  return {nodes, workspace.copy_of<double>(points), workspace.copy_of<double>(weights)};
}

Moments varying_moments(std::span<const double> values, std::string_view label) {
  const Moments moments = column_moments(values, 1)[0];
  if (moments.sd == 0) {
    throw InputError(
        fmt::format("{} is constant: it is {:.15g} in every row used, so it has no spread to model",
                    in_quotes(label), moments.mean));
  }
  if (moments.sd < 1e-100 || moments.sd > 1e100)
    throw InputError(fmt::format("the spread of {} is too large or too small to square; rescale it",
                                 in_quotes(label)));
  return moments;
}

}  // namespace cuelbo::detail
