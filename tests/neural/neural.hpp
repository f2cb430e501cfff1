#pragma once

#include "base/linear_algebra.hpp"
#include "latent/latent.hpp"
#include "runtime/gpus.hpp"

namespace cuelbo::test {

using detail::Index;
using detail::Matrix;
using detail::RowMatrix;
using detail::Vector;

/// The kernels, at every SIMD width.
class NeuralKernels : public OnPlatform {
 protected:
  static std::unique_ptr<detail::Backend> make_backend() {
    const ContextOptions options{GetParam().device, GetParam().precision};
    return on_gpu() ? detail::make_cuda_backend(options)
                    : detail::make_cpu_backend(options, GetParam().pack_bytes);
  }
};

class Neural : public OnPlatform {
 protected:
  Fit fitted(const Table& table, const std::string& call, const FitOptions& options = {}) {
    return fit(context(), make_model(table, call), options);
  }
  std::string refusal(const Table& table, const std::string& call, const FitOptions& options = {}) {
    return error_from([&] { return fitted(table, call, options); });
  }
  /// A few steps, which a simulator can afford.
  static FitOptions brief(int rounds = 2) {
    return {.max_iterations = rounds,
            .k = 4,
            .max_samples = 1024,
            .batch_rows = 16,
            .training = {.round_steps = 5}};
  }
};

/// Whole trainings, which a simulator would take too long over.
class NeuralInFull : public Neural {
 protected:
  void SetUp() override {
    Neural::SetUp();
    if (slow()) GTEST_SKIP() << "too many steps for a simulator";
  }
};

class NeuralOnCpu : public Neural {};

inline Matrix normal_matrix(Index rows, Index columns, std::uint64_t seed) {
  return detail::as_columns(normals(static_cast<std::size_t>(rows * columns), seed), rows);
}

/// With columns x0, x1, ...
inline Table table_from(const Matrix& rows) {
  Table table;
  for (Index j = 0; j < rows.cols(); ++j)
    table.add_numbers(fmt::format("x{}", j), detail::flatten(rows.col(j)));
  return table;
}

/// Rows near a plane.
inline Matrix planar_rows(Index rows, std::uint64_t seed) {
  return normal_matrix(rows, 2, seed) * Eigen::Vector2d(3, 1).asDiagonal() *
             normal_matrix(2, 6, 100) +
         0.5 * normal_matrix(rows, 6, seed + 1);
}

}  // namespace cuelbo::test
