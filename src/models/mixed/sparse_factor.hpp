// The Cholesky factor of a sparse matrix whose last rows fill in, as those of coefficients and of
// crossed factors do. Eigen factorises the sparse head. The dense tail goes to the CPU's tiled
// products, which are some twenty times as fast there.
#pragma once

#include <Eigen/SparseCholesky>

#include "base/linear_algebra.hpp"
#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// A lower triangle. The values of a matrix with this pattern are a vector, in its order.
using Pattern = Eigen::SparseMatrix<double>;

/// An order of the columns, by approximate minimum degree, in which the factor stays sparse.
std::vector<Index> sparse_order(const Pattern& lower);
/// The first column from which the factor is dense.
Index first_dense_column(const Pattern& lower);

/// The symbolic factorisation, which serves any values.
class SparsePlan {
 public:
  SparsePlan(const Pattern& lower, Index head_size);

  /// Of a factorisation, as in Density::cost.
  [[nodiscard]] double cost() const;

  Pattern pattern;
  Index head;

 private:
  friend class SparseFactor;
  using HeadSolver = Eigen::SimplicialLLT<Pattern, Eigen::Upper, Eigen::NaturalOrdering<int>>;

  Pattern upper_;            ///< The head. Each entry holds its place among the values.
  Pattern columns_;          ///< The factor's first columns, down through the tail's rows.
  std::vector<int> places_;  ///< Among those, of each value in those columns.
};

class SparseFactor {
 public:
  /// The plan must outlive it.
  explicit SparseFactor(const SparsePlan& plan);

  /// Returns whether the matrix is positive definite, as far as rounding shows.
  bool factorise(const Vector& values);

  /// The least share of a diagonal entry that the columns before it left.
  [[nodiscard]] double least_share() const { return least_share_; }
  /// The sum of the logs of the factor's diagonal, from this entry on.
  [[nodiscard]] double log_diagonal(Index first) const;
  /// A column of the head, from its diagonal down.
  [[nodiscard]] const double* column(Index j) const {
    return entries_.data() + plan_.columns_.outerIndexPtr()[j];
  }

  void solve(Vector& x) const;
  /// Solves with the factor's transpose for these entries, given the later ones. They are all in
  /// the head, or run to the end.
  void substitute_back(Vector& x, Index begin, Index end) const;
  /// The inverse's entries in the matrix's own pattern, by Takahashi's recurrence.
  [[nodiscard]] Vector selected_inverse() const;

 private:
  /// Calls visit(a, b, cell) for each pair of entries a >= b below column j's diagonal, with the
  /// cell at their two rows. It passes over cells in the head unless `with_head`.
  template <class Visit>
  void for_each_pair(Index j, Vector& sparse, Matrix& dense, bool with_head,
                     const Visit& visit) const;

  const SparsePlan& plan_;
  Pattern upper_;
  SparsePlan::HeadSolver solver_;
  Vector entries_;
  Matrix tail_;
  Vector diagonal_;
  double least_share_ = 0;
};

}  // namespace cuelbo::detail
