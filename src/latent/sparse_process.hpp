// A sparse variational Gaussian process (Titsias 2009; Hensman et al. 2013), in whitened
// coordinates: f = features . v + a residual, where v is standard normal and has a last entry for
// the intercept.
#pragma once

#include <functional>

#include "fit/ascent.hpp"
#include "latent/support.hpp"
#include "models/regression_target.hpp"

namespace cuelbo::detail {

struct ProcessData {
  kernels::Correlation kind = kernels::Correlation::squared_exponential;
  RowMatrix inputs;  ///< Standardised, with a row for each.
  Regression rows;   ///< Its shifts include the intercept's prior mean.
  double intercept_sd = 0;
};

struct Hyperparameters {
  Vector lengths;
  double signal_sd = 1;
  double dispersion = 1;
};

/// A normal q for v, by its natural parameters.
struct Inducing {
  Matrix precision;
  Vector pull;
};

/// The back end's precision must be double.
class SparseProcess {
 public:
  SparseProcess(Session& session, const ProcessData& data);

  /// `points` has a column for each. It also starts q afresh.
  void set_points(Matrix points);
  /// Makes q the best for these hyperparameters, and returns the ELBO. For normal noise that takes
  /// one step, and is the collapsed bound. The result is minus infinity where there is no finite
  /// one.
  double fit(const Hyperparameters& h);
  /// The ELBO with q as it is.
  double elbo(const Hyperparameters& h) { return expect(h, q_, false).value; }
  /// What the residuals cost the ELBO in the last fit, which more points would win back.
  [[nodiscard]] double slack() const { return slack_; }
  [[nodiscard]] bool settled() const { return settled_; }

  /// The mean and the variance of f, as two rows, at inputs that are standardised like the data's.
  RowMatrix predict(const Hyperparameters& h, const RowMatrix& inputs);
  /// The log weights of draws of v, with the residuals bounded out.
  std::vector<double> draw_weights(const Hyperparameters& h, Index count, Random& random);

 private:
  struct Expectation {
    double value = 0;
    Inducing best{};  ///< Where a whole natural-gradient step leads.
    double slack = 0;
  };
  struct Block;

  Expectation expect(const Hyperparameters& h, const Inducing& q, bool steps);
  bool visit(const Hyperparameters& h, const Inducing& q, const kernels::Batch& inputs, Index count,
             Index lines, const std::function<void(const Block&)>& use);
  kernels::ExpectTerms terms(const Hyperparameters& h, const Block& block,
                             const kernels::Quadrature& rule) const;
  [[nodiscard]] double constant(const Hyperparameters& h) const;

  Session& session_;
  const ProcessData& data_;
  Workspace resident_;
  Workspace scratch_;
  kernels::Batch inputs_;
  kernels::Batch observed_;  ///< The shifts, then the two numbers of each Row.
  kernels::Quadrature rule_;
  kernels::Quadrature short_rule_;
  Matrix points_;
  Inducing q_;
  double slack_ = 0;
  bool settled_ = false;
};

}  // namespace cuelbo::detail
