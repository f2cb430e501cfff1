#pragma once

#include "models/network/perceptron.hpp"
#include "models/vae/network.hpp"

namespace cuelbo::detail {

/// What each row's draws are worth, and how q's gradient is estimated.
struct RowObjective {
  Index k = 1;
  double beta = 1;  ///< The weight of the KL term.
  kernels::Rule rule = kernels::Rule::total;
  kernels::WeighGroups weigh{{}, nullptr,    nullptr, kernels::Objective::power_mean,
                             1,  /*blend=*/1};  ///< Without its arrays.
};

/// Where a pass's noise comes from. A row's draws are those from its number times k on.
struct RowNoise {
  std::uint64_t seed = 0;
  std::uint32_t stream = 0;
  Index first_row = 0;
};

/// Takes some rows through an autoencoder, a step at a time in the order below. Its values leave
/// out each row's constants.
class AutoencoderPass {
 public:
  /// It can hold this many rows, and this many draws among them.
  AutoencoderPass(Backend& backend, const Autoencoder& network, Index rows, Index draws,
                  bool differentiates);

  /// `table` has encoded rows, of which it takes `count`: from `first` on, or those that are
  /// picked.
  void encode(const Weights& weights, const kernels::Batch& table, Index first, Index count,
              const Index* picks = nullptr);
  /// Each row's latent means and log sds, which a caller may change.
  [[nodiscard]] const kernels::Batch& q() const { return encoder_.outputs(); }

  /// Makes k draws for each of some of those rows.
  void draw(const Weights& weights, kernels::Share rows, Index k, const RowNoise& noise,
            double beta, kernels::Keep keep, double log_widening = 0);
  /// Returns each row's value, in the back end's memory.
  const double* weigh(const RowObjective& objective);
  /// After a draw that kept slopes. Returns the gradient in the drawn rows' q, and sets the one in
  /// the weights if that is given, for which every encoded row must have been drawn.
  kernels::Batch differentiate(const Weights& weights, const RowObjective& objective,
                               const Weights* gradient);

  /// Summarises each drawn row, and sets `codes` to its posterior means if that is given.
  void summarise(kernels::RowSummary* summaries, const kernels::Batch& codes = {});
  /// Each encoded row's log density in each column, when its latents are `codes`.
  kernels::Batch explain(const Weights& weights, const kernels::Batch& codes);

 private:
  void decode(const Weights& weights, double beta, kernels::Keep keep);
  [[nodiscard]] Index draws() const { return drawn_.count * k_; }

  Backend& backend_;
  const Autoencoder& network_;
  Workspace memory_;
  Index room_;  ///< For rows, with what a pack may run on into from any of them.
  Perceptron encoder_;
  Perceptron decoder_;
  const kernels::OutputColumn* columns_;
  kernels::Batch outcomes_;
  kernels::Batch anchors_;
  kernels::Batch scales_;
  kernels::Batch noise_;
  double* divergences_;
  double* log_weights_;
  double* values_;
  kernels::Coefficients coefficients_;
  kernels::Batch noise_slopes_;
  kernels::Batch draw_gradient_;
  kernels::Batch row_gradient_;
  Index encoded_ = 0;
  kernels::Share drawn_{};
  Index k_ = 1;
};

}  // namespace cuelbo::detail
