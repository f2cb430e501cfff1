#pragma once

#include <cstdint>

#include "base/linear_algebra.hpp"
#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// A rank-one lattice, for integrals of functions that are near the standard normal density. With
/// random shifts each point is a draw of one distribution, so a mean of ratios is unbiased, and yet
/// it converges as a quadrature does.
class Lattice {
 public:
  enum class Tails : std::uint8_t {
    normal,
    heavy,  ///< Those of a t with 2 degrees of freedom, under which the ratios end smoothly at 0.
  };

  /// `count` is a power of two.
  Lattice(Index dim, Index count, Tails tails);

  [[nodiscard]] Index dim() const { return size_of(strides_); }
  [[nodiscard]] Index count() const { return count_; }

  /// Sets a column for each point, and its log density. `shift` gives a word for each coordinate.
  void place(const std::function<std::uint32_t()>& shift, Eigen::Ref<RowMatrix> points,
             Eigen::Ref<Eigen::RowVectorXd> log_densities) const;

 private:
  Index count_;
  Tails tails_;
  std::vector<std::uint32_t> strides_;  ///< In units of 2^-32.
};

}  // namespace cuelbo::detail
