// An autoencoder's stages. Each of the data's rows has k draws, side by side. A row's q is a batch
// of its latent means, and then of their log sds.
#pragma once

#include "math/objectives.hpp"
#include "neural/layers.hpp"
#include "neural/outputs.hpp"
#include "stages/weights.hpp"

namespace cuelbo::kernels {

/// The kernels whose rows EncodeInputs can anchor.
using DecoderKernel = OneOf<Gaussian, Student, Logistic, Poisson>;

struct OutputColumn {
  DecoderKernel kernel;
  double level = 0;        ///< The logit or log rate that an output of 0 stands for.
  double least_noise = 0;  ///< In the column's standard units.
};

/// Reads, for each of a pack's draws, a number of the data's row that it belongs to.
template <class V>
class RowBroadcast {
 public:
  CUELBO_INLINE RowBroadcast(Index draw, Index k)
      : first_(draw / k), own_(k == 1), alike_(draw % k + kLanes<V> <= k) {
    for (int lane = 0; lane < kLanes<V> && !own_ && !alike_; ++lane)
      offsets_[lane] = static_cast<int>(draw % k + lane) / static_cast<int>(k);
  }

  [[nodiscard]] CUELBO_INLINE V get(const Batch& batch, Index row) const {
    const ScalarOf<V>* from = batch.row<ScalarOf<V>>(row) + first_;
    if (!kIsPack<V> || alike_) return splat<V>(*from);
    if (own_) return load<V>(from);
    V values{};
    for (int lane = 0; lane < kLanes<V>; ++lane) set_lane(values, lane, from[offsets_[lane]]);
    return values;
  }

 private:
  Index first_;
  bool own_;
  bool alike_;
  int offsets_[kLanes<V>] = {};
};

/// From standardised values, signs and counts, makes the encoder's inputs and the outputs' anchors.
struct EncodeInputs : CellStage {
  const OutputColumn* columns = nullptr;
  Batch outcomes;
  Batch inputs;
  Batch anchors;

  template <class V>
  CUELBO_INLINE void at(Index row, Index draw) const {
    const OutputColumn column = columns[row];
    V input = outcomes.get<V>(row, draw);
    V anchor = input;
    Link link{};
    column.kernel.visit([&](auto chosen) { link = decltype(chosen)::kLink; });
    if (link == Link::logit) anchor = splat<V>(-column.level);
    if (link == Link::log) {
      anchor = log(at_least(input, splat<V>(1))) - splat<V>(column.level);
      input = log(input + 1) - splat<V>(at_least(column.level, 0.0));
    }
    anchors.set(row, draw, anchor);
    // Any encoder gives a true bound, so it need not see how far out a wild value is.
    inputs.set(row, draw, clamp(input, -6, 6));
  }
};

/// Each column's sd is its least, plus the exponential of a weight, which all may share.
struct NoiseScales : CellStage {
  const OutputColumn* columns = nullptr;
  Batch weights;
  bool shared = false;
  Batch scales;  ///< A row for each of these:
  static constexpr Index kInverse = 0;
  static constexpr Index kLog = 1;
  static constexpr Index kSlope = 2;  ///< Of the log in the weight.

  template <class V>
  CUELBO_INLINE void at(Index /*row*/, Index column) const {
    V least{};
    for (int lane = 0; lane < kLanes<V>; ++lane)
      set_lane(least, lane,
               static_cast<ScalarOf<V>>(columns[at_most(column + lane, draws - 1)].least_noise));
    const V rest = exp(shared ? splat<V>(*weights.row<ScalarOf<V>>(0)) : weights.get<V>(0, column));
    scales.set(kInverse, column, 1 / (least + rest));
    scales.set(kLog, column, log(least + rest));
    scales.set(kSlope, column, rest / (least + rest));
  }
};

/// Keeps an untrained or diverging encoder from overflowing.
template <class V>
CUELBO_INLINE V bounded_log_sd(V raw) {
  return clamp(raw, -15, 5);
}

struct DrawLatents : DrawStage {
  Index k = 1;
  Batch q;
  double log_widening = 0;  ///< Is added to each log sd.
  Batch noise;
  Batch latents;
  double* divergences = nullptr;  ///< log q(z) - log p(z)

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    const RowBroadcast<V> per_row(draw, k);
    fill<V>(divergences + draw, 0);
    add_rows_to<V>(divergences + draw, 0, rows, [&](Index row) {
      const V log_sd = bounded_log_sd(per_row.get(q, rows + row)) + splat<V>(log_widening);
      const V epsilon = noise.get<V>(row, draw);
      const V z = per_row.get(q, row) + exp(log_sd) * epsilon;
      latents.set(row, draw, z);
      return (z * z - epsilon * epsilon) * splat<V>(0.5) - log_sd;
    });
  }
};

/// What replaces the decoder's outputs.
enum class Keep { nothing, slopes, terms };

/// Sets each draw's log p(x | z), but for constants, less `beta` times its divergence.
struct WeighOutputs : DrawStage {
  Index k = 1;
  const OutputColumn* columns = nullptr;
  Batch scales;
  Batch anchors;
  Batch outcomes;
  Batch outputs;
  const double* divergences = nullptr;
  double beta = 1;
  double* log_weights = nullptr;
  Keep keep = Keep::nothing;
  Batch noise_slopes{};  ///< With the slopes: in each column's noise weight, or in the shared one.
  bool shared = false;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    for (Index i = draw; i < draw + kLanes<V>; ++i) log_weights[i] = -beta * divergences[i];
    if (keep == Keep::slopes) {
      add_terms<V, true>(draw);
    } else {
      add_terms<V, false>(draw);
    }
  }

 private:
  template <class V, bool Slopes>
  CUELBO_INLINE void add_terms(Index draw) const {
    const RowBroadcast<V> per_row(draw, k);
    V pooled{};
    add_rows_to<V>(log_weights + draw, 0, rows, [&](Index row) __attribute__((always_inline)) {
      const auto scale = [&](Index which) { return splat<V>(scales.row<ScalarOf<V>>(which)[row]); };
      const V d = outputs.get<V>(row, draw) - per_row.get(anchors, row);
      Term<V, 1> term{};
      columns[row].kernel.visit([&](auto chosen) __attribute__((always_inline)) {
        using K = decltype(chosen);
        const V inverse_sd = scale(NoiseScales::kInverse);
        const V log_sd = scale(NoiseScales::kLog);
        const Row<V> outcome{kHasScale<K> ? V{} : per_row.get(outcomes, row), V{}};
        const auto own = output_term<K>(d, outcome, &inverse_sd, &log_sd);
        term = {own.value, own.slope, {kHasScale<K> ? own.extra_slopes[0] : V{}}};
      });
      if constexpr (Slopes) {
        outputs.set(row, draw, term.slope);
        const V slope = term.extra_slopes[0] * scale(NoiseScales::kSlope);
        pooled += slope;
        noise_slopes.set(shared ? 0 : row, draw, shared ? pooled : slope);
      } else if (keep == Keep::terms) {
        outputs.set(row, draw, term.value);
      }
      return term.value;
    });
  }
};

/// Each draw's part of the gradient in its row's q, from the coefficients of stages/weights.hpp.
struct LatentGradient : CellStage {
  Index k = 1;
  Batch q;
  Batch noise;
  Batch latents;
  Batch pull;  ///< The likelihood's gradient in z, times the draw's weight.
  double beta = 1;
  Rule rule = Rule::total;
  Coefficients from;
  Batch gradient;

  template <class V>
  CUELBO_INLINE void at(Index row, Index draw) const {
    const V sd = exp(bounded_log_sd(RowBroadcast<V>(draw, k).get(q, rows + row)));
    const V epsilon = noise.get<V>(row, draw);
    const V b = splat<V>(beta);
    const V weight = coefficient_at<V>(from.weight, draw);
    // An estimator removes only log q's own term, which has the factor beta.
    V path = weight;
    V score = -b * weight;
    if (rule == Rule::path_only) {
      path += b * (coefficient_at<V>(from.path, draw) - weight);
      score = V{};
    } else if (rule != Rule::total) {
      path = V{};
      score += coefficient_at<V>(from.score, draw) + weight;
    }
    const V share = abs(weight) < splat<V>(1e-30) ? V{} : path / weight;
    const V along =
        share * pull.get<V>(row, draw) + path * b * (epsilon / sd - latents.get<V>(row, draw));
    gradient.set(row, draw, along + score * epsilon / sd);
    gradient.set(rows + row, draw, along * sd * epsilon + score * (epsilon * epsilon - 1));
  }
};

/// What one row's draws say.
struct RowSummary {
  double mean;      ///< Of the log weights,
  double variance;  ///< and their variance.

  double log_mean_weight;
  double ess;
};

struct SummariseRows : TeamStage {
  const double* log_weights = nullptr;
  double* shares = nullptr;  ///< Gets the normalised weights.
  RowSummary* summaries = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const double* l = log_weights + item * width;
    const auto count = static_cast<double>(width);
    const Softmax softmax(team, l, width, 1);
    const double mean = team.sum(width, [&](auto at) { return at(l); }) / count;
    const auto [sums] = team.sums(width, [&](auto at) {
      const auto share = softmax.share(at(l));
      at.set(shares + item * width, share);
      return array_of((at(l) - mean) * (at(l) - mean), share * share);
    });
    if (!team.leads()) return;
    summaries[item] = {mean, sums[0] / at_least(count - 1, 1.0), softmax.log_sum() - log(count),
                       1 / sums[1]};
  }
};

}  // namespace cuelbo::kernels
