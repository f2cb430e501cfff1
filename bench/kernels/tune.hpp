#pragma once

#include <functional>
#include <memory>
#include <string>

#include "cuda/launch.hpp"

namespace cuelbo::bench {

/// A logistic regression on the GPU, for candidate kernels to run on.
class Trial {
 public:
  using Plan = std::function<kernels::cuda::Launch(const kernels::RegressionRows&)>;

  Trial(kernels::Index rows, kernels::Index features, kernels::Index draws, bool single_precision);
  ~Trial();

  /// Seconds for the kernel and the adding of its splits. Throws if its sums are not the first's.
  double time(const std::string& label, kernels::Index splits, const Plan& plan, bool once);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// With `few`, each kernel runs once on a small problem, as suits a simulator.
void tune_regressions(const kernels::cuda::Card& card, bool few);

}  // namespace cuelbo::bench
