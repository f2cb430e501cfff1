// What a density offers if it can find, without draws, its mean and mean derivatives under a
// normal.
#pragma once

#include <memory>

#include "base/linear_algebra.hpp"
#include "runtime/backend.hpp"

namespace cuelbo::detail {

/// The normal of z = mean + whitener^T noise, or else one with independent coordinates.
struct Spread {
  Vector mean;
  Matrix whitener{};  ///< A lower triangle.
  Vector sds{};
  /// Whether its covariance is so nearly singular that derivatives must be taken in its noise.
  bool whitens = false;

  [[nodiscard]] bool is_independent() const { return whitener.size() == 0; }
};

/// Means under a Spread. The derivatives are in z, or in the noise if it `whitens`.
struct Expected {
  double value = 0;
  Vector gradient;
  /// Minus the Hessian, as a lower triangle. For independent coordinates it is only the diagonal,
  /// as one column.
  Matrix curvature;
  bool is_narrow = false;  ///< Whether more nodes could not matter.
};

/// A density's data on a back end.
class Expansion {
 public:
  virtual ~Expansion() = default;

  /// The Laplace approximation, or near it.
  [[nodiscard]] virtual Spread start() = 0;
  /// By quadrature, with this many nodes along each direction that a term depends on.
  [[nodiscard]] virtual Expected expect(const Spread& q, Index nodes) = 0;
};

class Expandable {
 public:
  /// Gives nothing if draws are too cheap for that to save any time.
  [[nodiscard]] virtual std::unique_ptr<Expansion> expand(Backend& backend) const = 0;

 protected:
  ~Expandable() = default;
};

}  // namespace cuelbo::detail
