// Estimates that stay on the device.
#pragma once

#include <cstdint>
#include <memory>

#include "cuelbo/estimate.hpp"

namespace cuelbo {

/// As the members of Estimate. No error can be thrown for a figure that is not finite, so such an
/// estimate is marked unreliable; `estimate` on the same draws names the cause.
struct DeviceEstimate {
  double value;
  double standard_error;
  std::int64_t reliable;  ///< 1 or 0.
};

/// Repeats one kind of estimate without waiting for it. It allocates all its working memory when it
/// is built, and must outlive the work and any graph that captured it. The context must outlive it.
class CUELBO_API Estimator {
 public:
  /// `like` fixes q's family and size. Options that need the host are refused: CUBO, PIWAE, split,
  /// curve, minibatches, and the linearised and local gradients.
  Estimator(Context& context, const Model& model, const Approximation& like,
            const EstimateOptions& options = {});
  Estimator(Estimator&& other) noexcept;
  Estimator& operator=(Estimator&& other) noexcept;
  Estimator(const Estimator&) = delete;
  Estimator& operator=(const Estimator&) = delete;
  ~Estimator();

  /// Puts an estimate at q on the context's stream. The results go to memory on the context's
  /// device; `gradient` takes one double for each of q's parameters, or is null with
  /// Gradient::none.
  ///
  /// The first run has the draws of `estimate`, and each later run has fresh ones. A CUDA graph can
  /// capture the call, and then repeats it for this q.
  void enqueue(const Approximation& q, DeviceEstimate* result, double* gradient);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace cuelbo
