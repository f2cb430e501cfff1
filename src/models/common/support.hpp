// What several latent-variable models need.
#pragma once

#include "base/linear_algebra.hpp"
#include "base/moments.hpp"
#include "core/session.hpp"
#include "latent/stage.hpp"

namespace cuelbo::detail {

/// How far a normal interval of the asked coverage reaches on each side.
double band_sds(const FitOptions& options);

/// Opens a refusal of FitOptions::predict.
inline constexpr std::string_view kInNewRows = "in the rows to predict";

/// Rows `first`, `first` + 2, and so on.
inline auto every_other(const RowMatrix& pairs, Index first) {
  return Eigen::Map<const RowMatrix, 0, Eigen::OuterStride<>>(
      pairs.row(first).data(), pairs.rows() / 2, pairs.cols(),
      Eigen::OuterStride<>(2 * pairs.cols()));
}

/// The mean and the sd of quantities whose means and variances alternate, over the columns' draws.
std::pair<Vector, Vector> pool_moments(const RowMatrix& moments);

/// For a model with few unknowns and a long likelihood: the host transforms each draw, and the back
/// end walks through the data.
class HostEvaluator : public Evaluator {
 public:
  void prepare(Workspace& workspace, const Evaluation& evaluation) final;
  void evaluate(const Chunk& chunk) final;

 private:
  /// The log density at each column of z, and its gradient there if that is given.
  virtual Vector compute(const Matrix& z, Matrix* gradient) = 0;

  Workspace* workspace_ = nullptr;
  Vector centre_;
  double* log_densities_ = nullptr;
  double* gradients_ = nullptr;
};

/// A batch of doubles, whatever the working precision, whose draws are padded for a LongStage.
class DoubleBatch {
 public:
  DoubleBatch(Workspace& workspace, Index rows, Index draws);
  /// With a column for each draw.
  DoubleBatch(Workspace& workspace, const Matrix& values);

  [[nodiscard]] kernels::Batch batch() const { return {{data_}, stride_}; }
  [[nodiscard]] RowMatrix fetch() const;

 private:
  Workspace& workspace_;
  Index rows_;
  Index draws_;
  Index stride_;
  double* data_;
};

/// A copy with a draw for each column, on a back end whose precision is double.
kernels::Batch place_columns(Workspace& workspace, const RowMatrix& values);

/// How many draws a stage should take at once, if each needs this many numbers of scratch.
Index draws_at_once(const Backend& backend, Index scratch_numbers);

/// Gauss-Hermite, in the back end's memory.
kernels::Quadrature place_quadrature(Workspace& workspace, Index nodes);

/// Refuses values that do not vary, or whose variance a double cannot hold.
Moments varying_moments(std::span<const double> values, std::string_view label);

}  // namespace cuelbo::detail
