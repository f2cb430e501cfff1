#pragma once

#include "core/session.hpp"
#include "models/vae/autoencoder_pass.hpp"

namespace cuelbo::detail {

using RowSummaries = std::vector<kernels::RowSummary>;

/// For each ELBO that a gap is taken from.
inline constexpr Index kGapDraws = 128;

/// What to find out about each row. A count of 0 leaves that part out.
struct RowEstimateOptions {
  std::uint64_t seed = 0;
  Index bound_draws = 0;  ///< From the encoder's q, and again from the refined one.
  bool refine = false;
  Index score_draws = 0;  ///< From the last of those, widened.
};

/// The values include every constant. The matrices have a column for each row.
struct RowEstimates {
  RowSummaries encoded;
  RowSummaries refined;
  RowSummaries scored;
  Matrix q;  ///< The encoder's.
  /// With scores: the posterior means, and each column's -log density there.
  Matrix codes;
  Matrix surprisals;
};

/// A trained autoencoder on a back end, which estimates the bounds and scores of any rows.
class RowEstimator {
 public:
  RowEstimator(Session& session, const Autoencoder& network, const RowEstimateOptions& options);

  /// The noise follows the rows' numbers, which start at `first_row`, and not how they are parted.
  RowEstimates estimate(const Eigen::Ref<const RowMatrix>& encoded, Index first_row = 0);

 private:
  void summarise(const Eigen::Ref<const Vector>& constants, const RowNoise& noise, Index k,
                 bool scoring, RowSummaries& out);
  void refine(Index rows, RowNoise noise);

  Session& session_;
  const Autoencoder& network_;
  RowEstimateOptions options_;
  Index chunk_;  ///< Draws at a time.
  Index block_;  ///< Rows at a time.
  Workspace memory_;
  Workspace block_memory_;
  Weights weights_;
  AutoencoderPass pass_;
  kernels::RowSummary* summaries_;
  kernels::Batch codes_;
  Weights moments_;
};

/// A figure of one row, or the sum of several, with its Monte Carlo variance.
struct RowFigure {
  double value = 0;
  double variance = 0;

  void operator+=(const RowFigure& other) {
    value += other.value;
    variance += other.variance;
  }
};

inline RowFigure mean_log_weight(const kernels::RowSummary& row, Index draws) {
  return {.value = row.mean, .variance = row.variance / static_cast<double>(draws)};
}

/// Its variance is by the delta method.
inline RowFigure log_mean_weight(const kernels::RowSummary& row, Index draws) {
  return {.value = row.log_mean_weight,
          .variance = std::max(1 / row.ess - 1 / static_cast<double>(draws), 0.0)};
}

/// Sums over rows, from which come the bounds and gaps for a row, on average.
class GapTotals {
 public:
  void add(const RowEstimates& estimates, const RowEstimateOptions& options);
  /// Each name starts with `prefix`.
  [[nodiscard]] std::vector<Figure> figures(const std::string& prefix = {}) const;

 private:
  double rows_ = 0;
  bool refines_ = false;
  RowFigure encoded_;
  RowFigure refined_;
  RowFigure scored_;
};

}  // namespace cuelbo::detail
