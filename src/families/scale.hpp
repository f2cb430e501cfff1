#pragma once

#include <array>
#include <functional>

#include "base/linear_algebra.hpp"
#include "families/distribution.hpp"

namespace cuelbo::detail {

/// diag(diagonal) + left * right, where an empty `diagonal` or `left` is 0 and an empty `right` is
/// I.
struct Linear {
  Vector diagonal{};
  Matrix left{};
  Matrix right{};
  bool lower = false;

  [[nodiscard]] Matrix dense() const;
  [[nodiscard]] Matrix times(const Matrix& x) const;
  [[nodiscard]] Linear transposed() const;
  [[nodiscard]] Vector row_norms() const;
};

/// What a scale's gradient needs of G, the gradient in its dense matrix. Matrices go row after row.
enum class ScaleSum : std::uint8_t {
  diagonal,  ///< G's, for the diagonal and low-rank forms.
  whole,     ///< G for a dense form; G right^T for the low-rank one,
  mirrored,  ///< which also needs G^T left.
  entropy,   ///< One number: the coefficient of the log determinant.
};

/// A distribution's scale matrix S. The low-rank form is diag(d) (I + U U^T), whose square is
/// diagonal plus low rank, and whose determinant and inverse are cheap.
class Scale {
 public:
  explicit Scale(const Distribution& q);

  [[nodiscard]] const Linear& matrix() const { return matrix_; }
  [[nodiscard]] Linear inverse_transposed() const;
  [[nodiscard]] double log_determinant() const;

  /// Each ScaleSum of a dense gradient, with no entropy.
  [[nodiscard]] std::array<std::vector<double>, 4> sums_of(const Matrix& dense_gradient) const;
  /// The gradient in the parameters, as terms: a parameter gains a weight times an entry of a sum.
  using AddTerm = std::function<void(Index parameter, double weight, ScaleSum sum, Index position)>;
  void chain(const AddTerm& add) const;

 private:
  void chain_dense(const AddTerm& add) const;
  void chain_low_rank(const AddTerm& add) const;
  /// I + U^T U.
  [[nodiscard]] Matrix capacitance() const;

  ScaleForm form_;
  Index dim_;
  Eigen::Map<const Vector> parameters_;
  Linear matrix_;
};

/// A lower triangle's entries in the parameters' order, with `diagonal` in place of its own.
Vector pack_triangle(const Vector& diagonal, const Matrix& triangle);
/// The triangle that `pack_triangle` packed.
Matrix unpack_triangle(const Eigen::Ref<const Vector>& packed, Index dim);

}  // namespace cuelbo::detail
