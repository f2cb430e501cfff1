#pragma once

#include "core/target.hpp"
#include "families/base.hpp"

namespace cuelbo::detail {

/// A distribution set up on a back end for one estimate.
class Sampler {
 public:
  virtual ~Sampler() = default;

  /// Turns the chunk's noise into deviations, and sets its log weights to -log q.
  virtual void transform(const Chunk& chunk) = 0;
  /// Carries the model's gradient back to the parameters, under the draws' coefficients.
  virtual void accumulate(const Chunk& chunk, kernels::Coefficients coefficients) = 0;
  /// The gradient, averaged over groups and multiplied.
  virtual void gradient(Index groups, double multiplier, const AddTerm& add) const = 0;
};

std::unique_ptr<Sampler> bind_sampler(const Distribution& q, Workspace& workspace,
                                      const Sampled& sampled);

/// A normal q's scale matrix, row after row.
std::vector<double> dense_scale(const Distribution& q);

/// Adds `weight` times a dense gradient, in terms of a normal q's parameters.
void add_dense_gradient(const Distribution& q, const DenseGradient& dense, double weight,
                        std::vector<double>& gradient);

}  // namespace cuelbo::detail
