// A normal approximation of the field given z, by expectation propagation (Minka 2001): each row's
// log density gives way to the quadratic, or site, that leaves its predictors' moments as they are.
// Laplace's approximation is its start, but would be biased by many sds where groups are tiny.
#pragma once

#include "infer/common/latent_field.hpp"
#include "models/mixed/field_normal.hpp"

namespace cuelbo::detail {

class Sites {
 public:
  /// Both must outlive it.
  Sites(const MixedData& data, Backend& backend, Vector start);

  /// Starts from the last fit that succeeded.
  ScoredField::Score fit(const Vector& z);

  // These describe that fit.
  FieldNormal normal;
  Vector curvature;  ///< The sum of the sites'.
  Vector widths;     ///< As in FieldPrior.
  [[nodiscard]] double total_precision() const { return precisions_.cwiseAbs().sum(); }

 private:
  /// What a pass over some rows adds up.
  struct Totals {
    double value = 0;
    double change = 0;
    Vector slopes{};
  };
  using PartJob = std::function<Totals(RowEvaluator&, const RowPart&)>;

  Totals for_each_part(const PartJob& job);
  bool refit_normal(const FieldPrior& prior);
  bool climb(const Vector& z);
  std::optional<ScoredField::Score> propagate(const Vector& z, int most_passes);
  /// Moves the sites this share of the way, or with no share, scores them.
  template <int Outputs>
  Totals match_moments(RowEvaluator& evaluator, const RowPart& part, const Vector& nuisances,
                       const Matrix& covariances, double share);

  const MixedData& data_;
  const EffectsField& field_;
  Backend& backend_;
  Stencil stencil_;
  std::vector<const RowPart*> parts_;
  std::vector<RowEvaluator> evaluators_;
  Vector last_z_;  ///< Empty unless the sites are still those of the last fit.
  Vector last_mean_;
  Vector centre_;  ///< The field about which the sites are written,
  Matrix etas_;    ///< and its predictors.
  Matrix slopes_;
  Matrix precisions_;
};

}  // namespace cuelbo::detail
