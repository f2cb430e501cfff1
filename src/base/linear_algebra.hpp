// Host mathematics, and its views of the standard containers that interfaces use.
#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

namespace cuelbo::detail {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Map<const Vector> as_vector(std::span<const double> values) {
  return {values.data(), static_cast<Eigen::Index>(values.size())};
}

/// Views values stored row after row.
inline Eigen::Map<const RowMatrix> as_rows(std::span<const double> values, Eigen::Index columns) {
  return {values.data(), static_cast<Eigen::Index>(values.size()) / columns, columns};
}

/// Views values stored column after column, as draws are.
inline Eigen::Map<const Matrix> as_columns(std::span<const double> values, Eigen::Index rows) {
  return {values.data(), rows, static_cast<Eigen::Index>(values.size()) / rows};
}

inline double log_sum_exp(const Eigen::Ref<const Vector>& logs) {
  const double peak = logs.maxCoeff();
  return std::isfinite(peak) ? peak + std::log((logs.array() - peak).exp().sum()) : peak;
}

/// Weights that add up to 1. A log weight of minus infinity gives exactly 0.
inline Vector normalise_logs(Vector logs) {
  const double total = log_sum_exp(logs);
  for (double& weight : logs) weight = std::exp(weight - total);
  return logs;
}

/// The entries of a vector, or of a matrix row after row.
inline std::vector<double> flatten(const RowMatrix& values) {
  return {values.data(), values.data() + values.size()};
}

}  // namespace cuelbo::detail
