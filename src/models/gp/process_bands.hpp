// What a Gaussian process says of f at some rows: an even mixture of normals, one for each draw of
// the hyperparameters.
#pragma once

#include "models/gp/process.hpp"

namespace cuelbo::detail {

class ProcessBands {
 public:
  /// `fits` says whether the process must be refitted at each draw. With very many rows, only some
  /// of the draws are used.
  ProcessBands(Process& process, std::span<const Hyperparameters> draws, bool fits,
               const RowMatrix& inputs);

  [[nodiscard]] Vector mean() const { return means_.rowwise().mean(); }
  [[nodiscard]] Vector sd() const;
  /// Of each normal, with a column for each draw.
  [[nodiscard]] const RowMatrix& means() const { return means_; }
  [[nodiscard]] const RowMatrix& variances() const { return variances_; }
  /// Of f, or with `noisy` of f plus normal noise. The probability is that below `sds` of a normal.
  [[nodiscard]] Vector quantile(double sds, bool noisy) const;

 private:
  RowMatrix means_;  ///< With a column for each draw.
  RowMatrix variances_;
  Eigen::ArrayXd noise_variances_;
};

}  // namespace cuelbo::detail
