#pragma once

#include <functional>
#include <span>

#include "base/linear_algebra.hpp"
#include "base/random.hpp"
#include "cuelbo/fit.hpp"
#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// Draws of the values that a fit reports, which stand for the posterior once they are weighted.
struct WeightedSample {
  enum class Origin : std::uint8_t {
    weighted,     ///< By the method that gave the evidence.
    exact,        ///< Independent draws of a posterior whose form is known.
    approximate,  ///< Draws of a q that nothing corrects.
  };

  std::vector<std::string> names;
  std::vector<double> values;      ///< One draw after another.
  std::vector<double> weights;     ///< They add up to 1.
  std::vector<double> unknowns{};  ///< At the same draws, if the values do not give them.
  Origin origin = Origin::weighted;

  /// `count` draws of equal weight, as columns. Resampling is systematic along the first value,
  /// which so keeps its quantiles.
  [[nodiscard]] Matrix resample(Index count) const;
};

/// Sums of the offsets of many draws and of their squares, each times exp(log weight - peak).
struct OffsetSums {
  double peak = 0;
  Vector units;
  Vector sums;
  Vector squares;
};

/// What a fit knows of the posterior. Every summary comes from here.
///
/// Means and sds use all the weighted draws. The draws themselves are kept in bounded memory: once
/// there are too many, one of each run stays, chosen by weight and with the weight of the run.
class Posterior {
 public:
  Posterior() = default;
  /// One whose means and sds have a closed form. `draw` gives so many draws of equal weight, one
  /// after another.
  Posterior(std::vector<Marginal> marginals, WeightedSample::Origin origin,
            const std::function<std::vector<double>(Index count)>& draw);
  /// One that awaits draws. A value is `origin + scale * offset`, because small offsets would lose
  /// their digits beside a large origin.
  /// It keeps up to `most` draws, a power of two, or by default `most_kept`.
  Posterior(std::vector<std::string> names, Vector origin, Vector scale, std::uint64_t seed,
            std::optional<Index> most = {});

  /// `offsets` has a column for each draw. If each stands for a run of draws, `sums` has them all.
  void add(Matrix offsets, std::span<const double> log_weights, const OffsetSums* sums = nullptr);
  /// How many draws of this many values are kept. It is even.
  static Index most_kept(Index values);
  /// Keeps these in place of its own draws, and leaves its means and sds as they are.
  void replace_sample(WeightedSample sample) { given_ = std::move(sample); }
  /// How many draws each kept one will stand for, once there are this many.
  static Index run_for(Index draws, Index values);
  /// With nearly equal weights, most of the noise in the weighted moments is that in the plain
  /// ones. This takes it out, given the plain moments in units of their true sds.
  void control(const Vector& plain_means, const Vector& plain_variances);

  [[nodiscard]] bool has_draws() const { return total_ > 0; }
  /// A value that is not finite at some draws has a marginal that is not finite.
  [[nodiscard]] std::vector<Marginal> marginals() const;
  [[nodiscard]] WeightedSample sample() const;

 private:
  void keep(const double* offsets, double weight);
  /// Merges a draw into the kept one at `place`.
  void merge(Index place, const double* offsets, double weight);

  std::vector<Marginal> closed_form_;
  std::optional<WeightedSample> given_;
  std::vector<std::string> names_;
  Vector origin_;
  Vector scale_;
  Vector units_;                       ///< Of the sums, so that no square overflows.
  double peak_ = -kernels::kInfinity;  ///< The log weight that counts as 1.
  double total_ = 0;
  Vector sums_;
  Vector squares_;
  std::vector<double> kept_;
  std::vector<double> kept_weights_;
  Index most_ = 0;
  Index seen_ = 0;
  Index run_ = 1;  ///< How many draws each kept one stands for.
  Random random_{0, Purpose::thinning};
};

}  // namespace cuelbo::detail
