// An importance proposal for a few unknowns whose density is dear, and may have ridges or several
// modes. It is a mixture of normals, q, fitted to weighted draws by expectation-maximisation (Cappe
// et al. 2008), with three parts added for safety: a t about each normal, one that is as wide as
// the priors, and q with one coordinate drawn as widely. The last finds plateaus, where the data
// say only that an unknown is large, or small, and its prior decides the rest.
#pragma once

#include "infer/common/latent_field.hpp"

namespace cuelbo::detail {

class DefensiveMixture {
 public:
  /// The weights need not add up to 1.
  DefensiveMixture(std::vector<WeightedNormal> normals, PriorReach reach);

  /// Where the priors are not known: its wide parts reach a few times as far as the normals do.
  static DefensiveMixture about(std::vector<WeightedNormal> normals);

  [[nodiscard]] Index dim() const { return reach_.centres.size(); }
  /// Of one draw with its density, as in Density::cost.
  [[nodiscard]] double cost() const;

  /// As columns. `of_q` gets the places of those that came from the normals.
  [[nodiscard]] Matrix draw(Index count, Random& random, std::vector<Index>* of_q = nullptr) const;

  /// These take a column for each point.
  [[nodiscard]] Vector log_density(const Matrix& points) const;
  [[nodiscard]] Vector log_q(const Matrix& points) const;

  /// Moved to weighted draws as far as their worth allows, with one more normal if they can tell.
  [[nodiscard]] DefensiveMixture adapted(const Matrix& points, const Vector& log_weights) const;

 private:
  struct Draw {
    Vector z;
    bool of_q = false;
  };
  [[nodiscard]] Draw draw_one(Random& random) const;

  /// With a row for each normal: the log of its weight times its density, or that of its t.
  [[nodiscard]] Matrix log_terms(const Matrix& points, bool heavy) const;
  /// Of q with one coordinate, any of them, drawn across its prior.
  [[nodiscard]] Vector log_density_of_freed(const Matrix& points) const;

  std::vector<WeightedNormal> normals_;
  PriorReach reach_;
  std::vector<Matrix> roots_;  ///< Of the covariances.
};

}  // namespace cuelbo::detail
