#pragma once

#include "models/network/training.hpp"
#include "models/vae/autoencoder_pass.hpp"

namespace cuelbo::detail {

/// Refuses a bound or gradient that cannot train an autoencoder, and says what to use instead.
RowObjective choose_objective(const Target& target, const FitOptions& options);

class AutoencoderLearner final : public Learner {
 public:
  /// It judges the rows of `encoded` that `judged` lists.
  AutoencoderLearner(Backend& backend, const Autoencoder& network, const RowMatrix& encoded,
                     std::span<const Index> judged, const RowObjective& objective,
                     const TrainingPlan& plan, std::uint64_t seed);

  void differentiate(const Weights& weights, const Index* picks, Index step,
                     const Weights& gradient) override;
  double judge(const Weights& weights) override;

 private:
  /// For the second half of a minibatch that two cores share.
  struct Half {
    Half(Workspace& memory, const Autoencoder& network, Index rows, Index k);
    AutoencoderPass pass;
    Weights gradient;
  };

  Workspace memory_;
  RowObjective objective_;
  Index batch_rows_;
  Index warm_up_;
  std::uint64_t seed_;
  Index judged_rows_;
  Index judged_draws_;  ///< For each row.
  kernels::Batch table_;
  const Index* judged_;
  AutoencoderPass pass_;
  std::unique_ptr<Half> half_;
  double constant_ = 0;  ///< Of a judged row, on average.
};

}  // namespace cuelbo::detail
