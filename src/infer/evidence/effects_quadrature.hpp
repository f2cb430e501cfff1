// Effects that are independent given the scales each need an integral of their own. The density
// gives only their total, but its gradient gives each one's slope, and that is integrated.
#pragma once

#include "infer/evidence/conditional.hpp"

namespace cuelbo::detail {

class EffectsQuadrature {
 public:
  explicit EffectsQuadrature(Conditionals& conditionals);

  struct Result {
    double log_integral = -kernels::kInfinity;
    /// A draw of all the unknowns, and the log density that the quadrature expects there.
    Vector draw{};
    double expected = 0;
    bool covered = false;  ///< Whether the nodes reach past every effect's mass.
  };

  /// With `learns`, later calls start from the ranges that this one finds.
  Result integrate(const Laplace& laplace, Random& random, bool learns = false);
  /// Of one call, as in Density::cost.
  [[nodiscard]] double cost() const;

 private:
  Conditionals& conditionals_;
  Matrix
      reaches_;   ///< How far each effect's range goes below its mode and above, in Laplace's sds.
  Vector nodes_;  ///< Chebyshev's, rising.
  Matrix integrals_;  ///< From slopes at the nodes to the Chebyshev series of their integral.
  Matrix grid_;       ///< From a series to its values on an even grid.
};

}  // namespace cuelbo::detail
