// The stages that expand a regression's likelihood to second order. The data's rows take the place
// of draws, so that the products of stages/products.hpp can form the Hessian. They run in double.
#pragma once

#include "likelihoods/list.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// Fills a batch with the columns of a design that is stored row after row.
struct TransposeRows : CellStage {
  const double* design = nullptr;
  Batch columns;

  template <class V>
  CUELBO_INLINE void at(Index column, Index row) const {
    const double* from = design + row * rows + column;
    V x{};
    if (row + kLanes<V> <= draws) {
      CUELBO_UNROLL
      for (int lane = 0; lane < kLanes<V>; ++lane)
        set_lane(x, lane, static_cast<ScalarOf<V>>(from[lane * rows]));
    } else {
      for (int lane = 0; row + lane < draws; ++lane)
        set_lane(x, lane, static_cast<ScalarOf<V>>(from[lane * rows]));
    }
    columns.set(column, row, x);
  }
};

/// A point at which a row's term is taken, in sds from its linear predictor.
struct PredictorNode {
  double place = 0;
  double weight = 0;
  /// Its weight in the derivative. By Stein's lemma, that is weight * place in a normal's rule.
  double pull = 0;
};

/// A point at which the extras are taken.
struct ExtrasNode {
  double weight = 1;
  PerExtra<double> noise{};  ///< The standard normals that put them there.
  PerExtra<double> prepared{};
};

/// The rows of a batch of expanded terms. Each is a mean over the nodes.
struct TermRows {
  static constexpr Index kSlope = 0;
  static constexpr Index kMixed = 1;  ///< Second derivatives, in the predictor and each extra.
  static constexpr Index kCurvature = kMixed + kMostExtras;  ///< Minus the second derivative.
  static constexpr Index kValue = kCurvature + 1;
  static constexpr Index kFourthPower = kValue + 1;  ///< Of the predictor's sd.
  static constexpr Index kExtraSlopes = kFourthPower + 1;
  /// Each extra's slope, differentiated along each noise with the predictor held still.
  static constexpr Index kExtraBends = kExtraSlopes + kMostExtras;
  static constexpr Index kCount = kExtraBends + Index{kMostExtras} * kMostExtras;
};

/// Each row's term and derivatives, by quadrature over its linear predictor and the extras.
struct ExpandRows : DrawStage {
  static constexpr bool kInDouble = true;

  AnyKernel kernel;
  const double* observed = nullptr;
  const double* centres = nullptr;  ///< Padded.
  Index node_count = 0;
  const PredictorNode* nodes = nullptr;
  Index extras_node_count = 0;
  const ExtrasNode* extras_nodes = nullptr;

  /// A predictor's sd is the length of its roots, each times its scale if those are given.
  Index root_count = 0;
  Batch roots;
  const double* scales = nullptr;
  double least_sd = 0;
  Batch couplings;  ///< Optional: how far each of the extras' noises moves it.

  /// For a search for the mode. A term that is not concave is given the curvature of its secant.
  bool concave = false;
  /// Expands about the anchor, and gives that quadratic's slope at the centre.
  bool from_anchors = false;

  Batch terms;
  Index column_count = 0;
  Batch columns;
  Batch weighted;  ///< Set to the columns times the curvature.

  template <class V, class Real>
  CUELBO_INLINE void at(Index row) const {
    if constexpr (std::is_same_v<Real, double>) {
      V variance = splat<V>(least_sd * least_sd);
      for (Index j = 0; j < root_count; ++j) {
        const V root = roots.get<V>(j, row) * (scales == nullptr ? 1 : scales[j]);
        variance += root * root;
      }
      Sums<V> sums;
      kernel.visit([&](auto chosen) { add_nodes<decltype(chosen)>(row, sqrt(variance), sums); });
      const V curvature = finish(row, variance, sums);
      for (Index j = 0; j < column_count; ++j)
        weighted.set(j, row, curvature * columns.get<V>(j, row));
    }
  }

 private:
  template <class V>
  struct Sums {
    V value{};
    V slope{};
    V fall{};
    PerExtra<V> extra_slopes{};
    PerExtra<V> mixed{};
    PerExtra<PerExtra<V>> bends{};
  };

  template <class V>
  [[nodiscard]] CUELBO_INLINE V coupling(int k, Index row) const {
    return couplings ? couplings.get<V>(k, row) : V{};
  }

  template <class K, class V>
  CUELBO_INLINE void add_nodes(Index row, V sd, Sums<V>& sums) const {
    V first{};
    V second{};
    for (int lane = 0; lane < kLanes<V>; ++lane) {
      const double* pair = observed + 2 * at_most(row + lane, draws - 1);
      set_lane(first, lane, pair[0]);
      set_lane(second, lane, pair[1]);
    }
    const Row<V> own{first, second};
    for (Index e = 0; e < extras_node_count; ++e) {
      const ExtrasNode& extras = extras_nodes[e];
      V centre = from_anchors ? V{} : load<V>(centres + row);
      Extras<K, V> prepared{};
      CUELBO_UNROLL
      for (int k = 0; k < kExtraCount<K>; ++k) {
        centre += extras.noise[k] * coupling<V>(k, row);
        prepared[k] = splat<V>(extras.prepared[k]);
      }
      for (Index n = 0; n < node_count; ++n) {
        const auto term = whole_term<K>(centre + nodes[n].place * sd, own, prepared.items);
        const double weight = extras.weight * nodes[n].weight;
        const double pull = extras.weight * nodes[n].pull;
        sums.value += weight * term.value;
        sums.slope += weight * term.slope;
        sums.fall -= pull * term.slope;
        CUELBO_UNROLL
        for (int k = 0; k < kExtraCount<K>; ++k) {
          sums.extra_slopes[k] += weight * term.extra_slopes[k];
          sums.mixed[k] += pull * term.extra_slopes[k];
          CUELBO_UNROLL
          for (int l = 0; l < kExtraCount<K>; ++l)
            sums.bends[k][l] += weight * extras.noise[l] * term.extra_slopes[k];
        }
      }
    }
  }

  /// Writes the row's terms, and returns its curvature.
  template <class V>
  [[nodiscard]] CUELBO_INLINE V finish(Index row, V variance, const Sums<V>& sums) const {
    const V per_sd = 1 / sqrt(variance);
    V slope = sums.slope;
    V curvature = sums.fall * per_sd;
    if (concave) {
      const V centre = load<V>(centres + row);
      curvature = curvature > 0 ? curvature : from_anchors ? V{} : -slope / centre;
      curvature = curvature < kInfinity ? curvature : V{};
      if (from_anchors) slope -= curvature * centre;
      slope = curvature > 0 ? slope : V{};
      curvature = at_least(curvature, V{});
    }
    terms.set(TermRows::kSlope, row, slope);
    terms.set(TermRows::kCurvature, row, curvature);
    terms.set(TermRows::kValue, row, sums.value);
    terms.set(TermRows::kFourthPower, row, variance * variance);
    CUELBO_UNROLL
    for (int k = 0; k < kMostExtras; ++k) {
      const V mixed = sums.mixed[k] * per_sd;
      terms.set(TermRows::kMixed + k, row, mixed);
      terms.set(TermRows::kExtraSlopes + k, row, sums.extra_slopes[k]);
      CUELBO_UNROLL
      for (int l = 0; l < kMostExtras; ++l) {
        terms.set(TermRows::kExtraBends + Index{k} * kMostExtras + l, row,
                  sums.bends[k][l] - mixed * coupling<V>(l, row));
      }
    }
    return curvature;
  }
};

}  // namespace cuelbo::kernels
