// A few unknowns, such as a Gaussian process's hyperparameters, whose density is dear because it
// integrates a latent field.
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

/// What population sampling needs of the field's q. Each density includes the prior of z, and is
/// minus infinity where it has no value.
class SampledField : public LatentQ {
 public:
  /// With a column for each point.
  struct Weighed {
    Vector log_joints;  ///< The logs of unbiased estimates of the joint density,
    Vector slacks;      ///< but for what an approximation of the field loses.
    Matrix values;      ///< Those that the fit reports.
    Matrix unknowns{};  ///< If the fit is to keep them: the model's, and then the field's.
  };

  /// Fits at the first mode, and makes that fit the start of every later `weigh`.
  virtual void anchor() = 0;
  /// Moves to a finer approximation, if there is one.
  virtual bool refine() { return false; }
  virtual Weighed weigh(const Matrix& points, Random& random) = 0;
  /// Of weighing one point, as in Density::cost.
  [[nodiscard]] virtual double cost() = 0;

  [[nodiscard]] virtual PriorReach prior_reach() const = 0;
  [[nodiscard]] virtual std::vector<std::string> reported() const = 0;

  /// A normal at each mode that matters, the heaviest first. The fitter sets them.
  std::vector<WeightedNormal> modes;
};

/// A field whose approximate density comes with its slopes.
class ScoredField : public SampledField {
 public:
  struct Score {
    double value = -kernels::kInfinity;
    Vector slopes{};
  };

  virtual Score score(const Vector& z) = 0;
  /// Points from which to seek the modes,
  [[nodiscard]] virtual std::vector<Vector> starts() const = 0;
  /// and a guess at the posterior's sds.
  [[nodiscard]] virtual Vector units() const = 0;
};

/// A field with a bound in place of its density, at levels of approximation from cheap to fine.
class FieldQ : public SampledField {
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

  bool refine() final {
    if (level() == top_level()) return false;
    use_level(level() + 1);
    return true;
  }

  /// Points from which to seek the modes, with their ELBOs at this level. The best is first.
  [[nodiscard]] virtual std::vector<Start> starts() = 0;
};

/// What a target offers if it has a field of one of those kinds.
template <class Field>
class LatentField {
 public:
  virtual ~LatentField() = default;
  /// The job must outlive the q.
  [[nodiscard]] virtual std::unique_ptr<Field> field(const Job& job) const = 0;
};

}  // namespace cuelbo::detail
