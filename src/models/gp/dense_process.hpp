// A Gaussian process with normal noise, in closed form on the host. With few rows it is quicker
// than a sparse one, and exact at every lengthscale.
#pragma once

#include <Eigen/Cholesky>

#include "models/gp/process.hpp"

namespace cuelbo::detail {

class DenseProcess final : public Process {
 public:
  DenseProcess(Session& session, const ProcessData& data) : session_(session), data_(data) {}

  double fit(const Hyperparameters& h) override;
  double elbo(const Hyperparameters& h) override { return fit(h); }
  [[nodiscard]] double slack() const override { return slack_; }
  void anchor(const Hyperparameters& /*h*/) override {}
  double refit(const Hyperparameters& h) override { return fit(h); }
  double draw_weight(const Hyperparameters& h, Random& /*random*/) override { return fit(h); }
  [[nodiscard]] double cost() const override;
  RowMatrix predict(const Hyperparameters& h, const RowMatrix& inputs) override;

 private:
  Session& session_;
  const ProcessData& data_;
  Eigen::LLT<Matrix>
      root_;          ///< Of the response's covariance given the intercept, over signal_sd^2.
  Vector ones_;       ///< The intercept's column, whitened by that covariance.
  Vector residuals_;  ///< The response less the intercept's posterior mean, whitened too.
  double intercept_ = 0;
  double intercept_variance_ = 0;
  double slack_ = 0;
};

}  // namespace cuelbo::detail
