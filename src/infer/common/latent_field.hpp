// A few unknowns, such as a Gaussian process's hyperparameters, whose density is dear because it
// integrates a latent field. The field has levels of approximation, from cheap to fine.
#pragma once

#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// In nats: the slack at which a level is fine enough.
inline constexpr double kSmallSlack = 0.005;
/// The slack from which only a bound is left.
inline constexpr double kHarmlessSlack = 0.05;

struct WeightedNormal {
  double weight = 1;
  Vector mean;
  Matrix covariance;
};

/// Roughly where each coordinate's prior lies.
struct PriorReach {
  Vector centres;
  Vector scales;
};

/// The field's q. Each density includes the prior of z, and is minus infinity where it has no
/// value.
class FieldQ : public LatentQ {
 public:
  struct Start {
    Vector z;
    double elbo = 0;
  };

  [[nodiscard]] virtual Index top_level() const = 0;
  [[nodiscard]] virtual Index level() const = 0;
  /// Starts afresh at this level, from 0.
  virtual void use_level(Index level) = 0;

  /// Makes q the best for z, and returns the ELBO.
  virtual double fit(const Vector& z) = 0;
  /// The ELBO with q as it is. At the last fit, it has the slopes of `fit`.
  virtual double elbo(const Vector& z) = 0;
  /// What the last fit lost by the level's approximation.
  [[nodiscard]] virtual double slack() = 0;
  /// Whether the last fit converged.
  [[nodiscard]] virtual bool settled() = 0;

  /// Fits, and makes that fit the start of every later `draw_weight`.
  virtual void anchor(const Vector& z) = 0;
  /// The log of an unbiased estimate of the joint density, but for the slack.
  virtual double draw_weight(const Vector& z, Random& random) = 0;
  /// Of one `draw_weight`, as in Density::cost.
  [[nodiscard]] virtual double cost() = 0;

  /// Points from which to seek the modes, with their ELBOs at this level. The best is first.
  [[nodiscard]] virtual std::vector<Start> starts() = 0;
  [[nodiscard]] virtual PriorReach prior_reach() const = 0;
  /// The names of the unknowns, and their values on their own scales.
  [[nodiscard]] virtual std::vector<std::string> reported() const = 0;
  [[nodiscard]] virtual Vector constrain(const Vector& z) const = 0;

  /// A normal at each mode that matters, the heaviest first. The fitter sets them.
  std::vector<WeightedNormal> modes;
};

/// What a target offers if it has such a field.
class LatentField {
 public:
  virtual ~LatentField() = default;
  /// The job must outlive the q.
  [[nodiscard]] virtual std::unique_ptr<FieldQ> field(const Job& job) const = 0;
};

}  // namespace cuelbo::detail
