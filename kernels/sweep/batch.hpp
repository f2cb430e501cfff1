// A batch of small regressions over shared data. One warp fits each, from start to finish.
//
// On a CPU, the SIMD lanes of one core stand in for a warp. Its lanes run over rows, draws or
// quadrature nodes as the work requires. It offers:
//
//   Of<T>                 the numbers that a member holds
//   first<V>(), step<V>() a member's first position, and the distance to its next
//   sum(v), max(v)        over all lanes, for every member
//   single(f)             one member runs f, with a barrier before and after
#pragma once

#include "likelihoods/list.hpp"
#include "likelihoods/prior_density.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// Rows are padded to a multiple of this, and draws are made this many pairs at a time.
inline constexpr Index kWarpLanes = 32;
/// The size of an ExtraTable.
inline constexpr Index kExtraKnots = 64;
inline constexpr Index kExtraTableDoubles = 4 * kExtraKnots;

enum class SweepMethod : std::int32_t {
  sampled,  ///< Variational Newton steps, then importance sampling.
  linear,   ///< Quadrature over sigma, from sufficient statistics.
  g_prior,  ///< A closed form.
};

/// A design from which models choose columns. Places are offsets into the batch's numbers.
struct SweptDesign {
  SweepMethod method = SweepMethod::sampled;
  AnyKernel kernel;
  int extras = 0;
  bool has_scale = false;  ///< Whether the first extra is one.
  Index rows = 0;
  Index stride = 0;
  Index columns = 0;
  double constant = 0;
  double log_jacobian = 0;  ///< The part of the constant that a transform of the response adds.
  PerExtra<PriorDensity> extra_priors{};
  double start_log_scale = 0;

  /// One for each column. A model's first column also gains the others' `intercept_variance`.
  Index prior_mean = 0;
  Index prior_variance = 0;
  Index intercept_variance = 0;
  Index start = 0;  ///< 0 but for an intercept.

  /// Sampled: the columns one after another, then one number for each row, all `stride` long.
  Index design = 0;
  Index shift = 0;
  Index first = 0;
  Index second = 0;
  Index live = 0;      ///< 0 in the padding.
  Index distinct = 0;  ///< As in Counts.
  Index counts = 0;    ///< The distinct values, and then their repeats.

  /// Otherwise: the cross products of the columns and then of the residual at the start.
  Index gram = 0;
};

struct SweptTask {
  Index design = 0;
  Index first_column = 0;  ///< In the batch's list.
  Index columns = 0;
  std::uint64_t stream = 0;
  Index first_pair = 0;
};

struct SweptResult {
  bool done = false;  ///< If not, the model needs a full fit.
  /// The log evidence, with its error and the ELBO. With draws, only what the sums are relative to.
  double value = 0;
  double error = 0;
  double elbo = 0;
  /// If so, the draws are not q's. Its ELBO is then by quadrature, and the error is that rule's.
  bool tabulated = false;

  /// Over antithetic pairs: sums of each pair's mean weight and mean log weight, and their squares.
  double pairs = 0;
  double weights = 0;
  double weight_squares = 0;
  double logs = 0;
  double log_squares = 0;
  double draw_squares = 0;  ///< Of each draw's own weight.
};

/// For each coefficient and then each extra: weighted sums of powers of the distance from a
/// centre, to be divided by SweptResult::weights.
struct WeightedSums {
  double centre = 0;
  double sum = 0;
  double squares = 0;
};

struct SweepBatch {
  Index tasks = 0;
  const SweptTask* task = nullptr;
  const std::int32_t* columns = nullptr;
  const SweptDesign* designs = nullptr;
  const double* numbers = nullptr;
  Reals working;  ///< The numbers again, in the working precision.
  bool single = false;
  Index most_columns = 0;
  Index most_stride = 0;  ///< 0 if no design is sampled.

  std::uint64_t seed = 0;
  /// A model stops drawing at this standard error, between these counts of pairs.
  double target_error = 0;
  Index least_pairs = 0;
  Index most_pairs = 0;
  /// Whether a likelihood's one extra is drawn from an ExtraTable at once, and not only if q's
  /// first draws miss the target.
  bool tabulates = false;

  Index warps = 0;
  double* scratch = nullptr;
  SweptResult* results = nullptr;
  WeightedSums* moments = nullptr;  ///< Optional: most_unknowns() for each task.
  double* log_weights = nullptr;    ///< Optional: 2 most_pairs for each task.

  [[nodiscard]] CUELBO_INLINE Index most_unknowns() const { return most_columns + kMostExtras; }
  /// Doubles for each worker: enough for either kind of model.
  [[nodiscard]] CUELBO_INLINE Index scratch_doubles() const {
    const Index d = most_unknowns();
    return round_up(3 * most_stride + 4 * d * (d + 2), kWarpLanes) +
           kWarpLanes * (d * (d + 1) / 2 + 3 * d + 4) + kExtraTableDoubles;
  }
};

/// What both kinds of model start from.
class SweptModel {
 protected:
  CUELBO_INLINE SweptModel(const SweepBatch& batch, Index task)
      : batch_(batch),
        task_(task),
        design_(batch.designs[batch.task[task].design]),
        columns_(batch.columns + batch.task[task].first_column),
        size_(batch.task[task].columns),
        moments_(batch.moments == nullptr ? nullptr : batch.moments + task * batch.most_unknowns()),
        first_variance_(of(design_.prior_variance, 0)) {
    for (Index j = 1; j < size_; ++j) first_variance_ += of(design_.intercept_variance, j);
  }

  /// The number at a place for the model's jth column.
  [[nodiscard]] CUELBO_INLINE double of(Index place, Index j) const {
    return batch_.numbers[place + columns_[j]];
  }
  [[nodiscard]] CUELBO_INLINE double prior_variance(Index j) const {
    return j == 0 ? first_variance_ : of(design_.prior_variance, j);
  }

  const SweepBatch& batch_;
  Index task_;
  const SweptDesign& design_;
  const std::int32_t* columns_;
  Index size_;
  WeightedSums* moments_;

 private:
  double first_variance_;
};

}  // namespace cuelbo::kernels
