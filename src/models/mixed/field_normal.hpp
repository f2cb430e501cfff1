// The field's prior given z, and its normal posterior under a quadratic likelihood.
#pragma once

#include "base/random.hpp"
#include "models/mixed/mixed_data.hpp"

namespace cuelbo::detail {

/// The prior of one group's block.
struct BlockPrior {
  BlockPrior(const MixedData& data, const Grouping& grouping, const double* z);

  [[nodiscard]] double log_density(const double* block) const;

  Matrix whitener;  ///< The inverse of the covariance's Cholesky factor.
  Matrix precision;
  double constant = 0;
};

/// A normal with the sd in `widths` stands in for the prior of each coefficient and each cut.
class FieldPrior {
 public:
  FieldPrior(const MixedData& data, const Vector& z, Vector widths);

  /// They start wide, so that the search begins at the data's mode.
  static Vector first_widths(const MixedData& data);

  /// With that of z. It leaves out the groupings before this one.
  [[nodiscard]] double log_density(const Vector& u, Index first_grouping = 0) const;
  /// What the true priors add to that.
  [[nodiscard]] double correction(const Vector& u) const;
  [[nodiscard]] bool is_exact() const;
  [[nodiscard]] Vector slopes(const Vector& u) const;
  void add_precision(Vector& values) const;

  struct Matched {
    Vector widths;
    double correction = 0;  ///< Its mean, roughly, for the widths that it had.
  };
  /// For a posterior with this mean and covariance: the widths that suit it,
  [[nodiscard]] Matched match(const Vector& mean, const Vector& covariance) const;
  /// and the slopes in z of the log density's mean, which by Fisher's identity are the evidence's.
  [[nodiscard]] Vector mean_slopes(const Vector& mean, const Vector& covariance) const;

  /// The most that draws of that posterior would miss of any one coefficient's true posterior, as a
  /// share. A prior with heavy tails can give that a second mode, or a long shelf.
  [[nodiscard]] double missed_share(const Vector& mean, const Vector& covariance) const;

  std::vector<BlockPrior> blocks;  ///< For each grouping but the coefficients.

 private:
  /// The entry of the field that a coefficient's or a cut's prior is about.
  [[nodiscard]] Index entry_of(Index j) const;
  [[nodiscard]] double distance(const Vector& u, Index j) const {
    return u[entry_of(j)] - centres_[j];
  }
  [[nodiscard]] double true_less_normal(Index j, double distance) const;

  const MixedData* data_;
  Vector z_;
  Vector widths_;
  Vector centres_;
  double constant_ = 0;
};

class FieldNormal {
 public:
  explicit FieldNormal(const EffectsField& field) : factor(*field.plan) {}

  /// The log likelihood has these slopes at `reference`, and this curvature, both times
  /// `sharpness`. Returns whether there is such a normal.
  bool fit(const FieldPrior& prior, const Vector& reference, const Vector& slopes,
           const Vector& curvature, double sharpness = 1);

  /// The log density at the mean, of the entries from this one on.
  [[nodiscard]] double log_peak(Index first = 0) const;

  struct Drawn {
    double half_square = 0;  ///< Of the noise.
    double excess = 0;       ///< Of the log density of the noise, over the normal's.
  };
  /// Draws the deviations of the entries from `first` on. In case the posterior's tails are
  /// heavier, those from `heavy` on sometimes take a t's noise.
  Drawn draw(Index first, Index heavy, Random& random, Vector& deviations) const;

  SparseFactor factor;
  Vector move;      ///< From the reference to the mean,
  double gain = 0;  ///< and what the log density gains by it.
  Vector mean;

 private:
  Vector values_;
};

}  // namespace cuelbo::detail
