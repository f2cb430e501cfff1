#pragma once

#include <memory>
#include <vector>

#include "families/distribution.hpp"
#include "runtime/draw_sums.hpp"

namespace cuelbo::detail {

/// What an estimate asks of q.
struct Sampled {
  Index capacity = 0;  ///< The most draws in a chunk.
  bool gradient = false;
  kernels::Rule rule = kernels::Rule::total;
  bool exact_entropy = false;
  double temperature = 0;  ///< Above 0, a discrete q is relaxed.

  /// Whether the path and score coefficients fail to cancel in the gradient of log q in z.
  [[nodiscard]] bool needs_pull() const { return gradient && rule != kernels::Rule::total; }
};

/// The distribution of u, set up on a back end for one estimate.
class Base {
 public:
  virtual ~Base() = default;

  /// Returns u, and sets the log weights to -log q.
  virtual kernels::Batch transform(const Chunk& chunk) = 0;
  /// Minus the gradient of the base's log density at u. Call it after `accumulate`.
  [[nodiscard]] virtual kernels::Batch pull(const Chunk& chunk) const = 0;

  /// For a base with parameters. `cotangent` is the model's weighted gradient in u, and is spoiled.
  virtual void accumulate(Index /*draws*/, const kernels::Batch& /*coefficients*/,
                          const kernels::Batch& /*cotangent*/) {}
  /// The sum over draws, with entries numbered from the base's first parameter.
  virtual void gradient(const AddTerm& /*add*/) const {}
};

/// `log_determinant` is the scale's, which -log q includes.
std::unique_ptr<Base> bind_base(const Distribution& q, double log_determinant, Workspace& workspace,
                                const Sampled& sampled);

/// A mixture's weights, from its logits.
std::vector<double> mixture_weights(const Distribution& q);

/// Minus the log density at 0 of the standard normal (`degrees` = 0) or t in `dim` dimensions.
double base_log_normaliser(Index dim, Index degrees);

}  // namespace cuelbo::detail
