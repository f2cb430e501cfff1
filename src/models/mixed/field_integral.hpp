#pragma once

#include "infer/common/latent_field.hpp"
#include "models/mixed/field_normal.hpp"

namespace cuelbo::detail {

/// The joint density of z, with the field integrated out.
class FieldIntegral {
 public:
  /// Draws the field given z, and returns the log of an unbiased estimate of that density. Weighted
  /// by it, the draw is one of the posterior's. Each thread has its own.
  using Sampler = std::function<double(const Vector& z, Random& random, Vector& field)>;

  virtual ~FieldIntegral() = default;

  virtual ScoredField::Score score(const Vector& z) = 0;
  /// Prepares the samplers for a posterior of about this shape, and gives any doubts of them.
  virtual Findings anchor(const WeightedNormal& mode) = 0;
  [[nodiscard]] virtual Sampler sampler() const = 0;
  /// Of one draw, as in Density::cost.
  [[nodiscard]] virtual double cost() const = 0;
};

/// In closed form, for normal errors. The data must outlive it.
std::unique_ptr<FieldIntegral> integrate_normal_field(const MixedData& data);
/// By importance sampling from an approximation, for any others. So must the job.
std::unique_ptr<FieldIntegral> sample_field(const Job& job, const MixedData& data);

/// Of the normal at the mode of z. `missed` is the share of any other modes that the rows make.
inline Findings doubts_of(const FieldNormal& normal, const FieldPrior& prior, double missed = 0) {
  constexpr double kSafePivotShare = 1e-12;
  constexpr double kHarmlessShare = 0.01;
  Findings findings;
  if (normal.factor.least_share() < kSafePivotShare) findings.add(doubt::kNearlySingular);
  if (!prior.is_exact())
    missed += prior.missed_share(normal.mean, normal.factor.selected_inverse());
  if (missed > kHarmlessShare) findings.add(doubt::kOtherModes);
  return findings;
}

/// The field with no effects, and the coefficients at their start.
inline Vector first_field(const MixedData& data) {
  Vector u = Vector::Zero(data.field->size());
  u.tail(data.layout.coefficients) = data.start.head(data.layout.coefficients);
  return u;
}

/// Of a draw's normal, as in Density::cost.
inline double normal_cost(const EffectsField& field) {
  return 2e4 + field.plan->cost() +
         static_cast<double>(300 * field.size() + 30 * field.pattern().nonZeros());
}

}  // namespace cuelbo::detail
