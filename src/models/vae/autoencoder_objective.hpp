#pragma once

#include "infer/fitters/training.hpp"
#include "models/vae/autoencoder_pass.hpp"

namespace cuelbo::detail {

/// Refuses a bound or gradient that cannot train an autoencoder, and says what to use instead.
RowObjective choose_objective(const Target& target, const FitOptions& options);

class AutoencoderObjective final : public MinibatchObjective {
 public:
  /// It is evaluated on the rows of `encoded` that `evaluated` lists.
  AutoencoderObjective(Backend& backend, const Autoencoder& network, const RowMatrix& encoded,
                       std::span<const Index> evaluated, const RowObjective& objective,
                       const TrainingPlan& plan, std::uint64_t seed);

  void differentiate(const Weights& weights, const Index* picks, Index step,
                     const Weights& gradient) override;
  double evaluate(const Weights& weights) override;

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
  Index evaluated_rows_;
  Index evaluated_draws_;  ///< For each row.
  kernels::Batch table_;
  const Index* evaluated_;
  AutoencoderPass pass_;
  std::unique_ptr<Half> half_;
  double constant_ = 0;  ///< Of an evaluated row, on average.
};

}  // namespace cuelbo::detail
