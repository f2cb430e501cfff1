// A sparse variational Gaussian process (Titsias 2009; Hensman et al. 2013), in whitened
// coordinates: f = features . v + a residual, where v is standard normal and has a last entry for
// the intercept.
#pragma once

#include <functional>

#include "models/gp/process.hpp"

namespace cuelbo::detail {

/// A normal q for v, by its natural parameters.
struct Inducing {
  Matrix precision;
  Vector pull;
};

/// The back end's precision must be double.
class SparseProcess final : public Process {
 public:
  SparseProcess(Session& session, const ProcessData& data);

  /// `points` has a column for each. It also starts q afresh.
  void set_points(Matrix points);
  /// For normal noise it takes one step, and gives the collapsed bound.
  double fit(const Hyperparameters& h) override { return climb(h, 1e-8, 200); }
  double elbo(const Hyperparameters& h) override { return expect(h, q_, false).value; }
  /// More points would win it back.
  [[nodiscard]] double slack() const override { return slack_; }
  [[nodiscard]] bool settled() const override { return settled_; }
  void anchor(const Hyperparameters& h) override;
  double refit(const Hyperparameters& h) override;
  double draw_weight(const Hyperparameters& h, Random& random) override;
  [[nodiscard]] double cost() const override;
  RowMatrix predict(const Hyperparameters& h, const RowMatrix& inputs) override;

  /// The log weights of draws of v, with the residuals bounded out.
  std::vector<double> draw_weights(const Hyperparameters& h, Index count, Random& random);

 private:
  struct Expectation {
    double value = 0;
    Inducing best{};  ///< Where a whole natural-gradient step leads.
    double slack = 0;
  };
  struct Block;

  /// Takes natural-gradient steps until one gains less than `tolerance`.
  double climb(const Hyperparameters& h, double tolerance, int most_steps);
  /// Given `moments` of f at the rows, it takes them in place of q's, and only its step is of use.
  Expectation expect(const Hyperparameters& h, const Inducing& q, bool steps,
                     const RowMatrix* moments = nullptr);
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
  Inducing anchor_q_;
  RowMatrix anchor_moments_;
  double slack_ = 0;
  bool settled_ = false;
};

}  // namespace cuelbo::detail
