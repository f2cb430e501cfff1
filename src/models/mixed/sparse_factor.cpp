#include "models/mixed/sparse_factor.hpp"

#include <algorithm>

#include "runtime/triangles.hpp"

namespace cuelbo::detail {
namespace {

/// Opens up the lengths of the columns that Eigen's analysis finds.
struct ColumnCounts : Eigen::SimplicialLLT<Pattern, Eigen::Upper, Eigen::NaturalOrdering<int>> {
  using SimplicialCholeskyBase::m_nonZerosPerCol;
};

std::span<const int> rows_of(const Pattern& pattern, Index column) {
  const int* rows = pattern.innerIndexPtr();
  return {rows + pattern.outerIndexPtr()[column], rows + pattern.outerIndexPtr()[column + 1]};
}

}  // namespace

std::vector<Index> sparse_order(const Pattern& lower) {
  Eigen::PermutationMatrix<Eigen::Dynamic> order;
  Eigen::AMDOrdering<int>()(lower.selfadjointView<Eigen::Lower>(), order);
  return {order.indices().begin(), order.indices().end()};
}

Index first_dense_column(const Pattern& lower) {
  constexpr double kDenseShare = 0.25;
  ColumnCounts analysis;
  analysis.analyzePattern(lower.transpose());
  Index first = 0;
  while (analysis.m_nonZerosPerCol[first] <
         kDenseShare * static_cast<double>(lower.cols() - 1 - first))
    ++first;
  return first;
}

SparsePlan::SparsePlan(const Pattern& lower, Index head_size)
    : pattern(lower), head(head_size), columns_(lower.rows(), head) {
  if (head == 0) return;
  pattern.coeffs() =
      Vector::LinSpaced(pattern.nonZeros(), 0, static_cast<double>(pattern.nonZeros() - 1))
          .array()
          .round();
  upper_ = Pattern(pattern.topLeftCorner(head, head)).transpose();
  Pattern identity = upper_;
  identity.coeffs().setZero();
  identity.diagonal().setOnes();
  const HeadSolver solver(identity);
  const Pattern& factor = solver.matrixL().nestedExpression();

  // A column passes its rows in the tail on to its parent in the elimination tree.
  std::vector<std::vector<int>> borders(to_size(head));
  for (Index j = 0; j < head; ++j) {
    const std::span<const int> own = rows_of(pattern, j);
    std::vector<int> border = std::move(borders[to_size(j)]);
    border.insert(border.end(), std::ranges::lower_bound(own, head), own.end());
    std::ranges::sort(border);
    border.erase(std::ranges::unique(border).begin(), border.end());
    const std::span<const int> inner = rows_of(factor, j);
    if (inner.size() > 1) std::ranges::copy(border, std::back_inserter(borders[to_size(inner[1])]));
    border.insert(border.begin(), inner.begin(), inner.end());
    columns_.startVec(j);
    const int first = columns_.outerIndexPtr()[j];
    for (const int row : border) columns_.insertBack(row, j) = 0;
    for (const int row : own)
      places_.push_back(first +
                        static_cast<int>(std::ranges::lower_bound(border, row) - border.begin()));
  }
  columns_.finalize();
}

double SparsePlan::cost() const {
  double total = 0.08 * std::pow(pattern.cols() - head, 3);
  for (Index j = 0; j < head; ++j) total += 200 + 3 * std::pow(rows_of(columns_, j).size(), 2);
  return total;
}

SparseFactor::SparseFactor(const SparsePlan& plan) : plan_(plan), upper_(plan.upper_) {
  if (plan.head > 0) solver_.analyzePattern(upper_);
}

template <class Visit>
void SparseFactor::for_each_pair(Index j, Vector& sparse, Matrix& dense, bool with_head,
                                 const Visit& visit) const {
  const int* starts = plan_.columns_.outerIndexPtr();
  const int* rows = plan_.columns_.innerIndexPtr();
  const Index head = plan_.head;
  const int end = starts[j + 1];
  const auto border = static_cast<int>(std::lower_bound(rows + starts[j], rows + end, head) - rows);
  for (int b = starts[j] + 1; b < border; ++b) {
    const int* at = rows + starts[rows[b]];
    for (int a = with_head ? b : border; a < end; ++a, ++at) {
      if (*at != rows[a]) at = std::lower_bound(at, rows + starts[rows[b] + 1], rows[a]);
      visit(a, b, sparse[at - rows]);
    }
  }
  for (int b = border; b < end; ++b) {
    double* cells = dense.col(rows[b] - head).data();
    for (int a = b; a < end; ++a) visit(a, b, cells[rows[a] - head]);
  }
}

bool SparseFactor::factorise(const Vector& values) {
  constexpr double kLeastShare = 1e-15;
  const Pattern& pattern = plan_.pattern;
  const Index head = plan_.head;
  const Index size = pattern.cols();
  const int* starts = plan_.columns_.outerIndexPtr();
  entries_.setZero(size_of(plan_.columns_.coeffs()));
  for (Index k = 0; const int place : plan_.places_) entries_[place] = values[k++];
  tail_.setZero(size - head, size - head);
  for (Index j = head, k = size_of(plan_.places_); j < size; ++j) {
    for (const int row : rows_of(pattern, j)) tail_(row - head, j - head) = values[k++];
  }

  diagonal_.resize(size);
  if (head > 0) {
    for (Index k = 0; k < upper_.nonZeros(); ++k)
      upper_.valuePtr()[k] = values[static_cast<Index>(plan_.upper_.valuePtr()[k])];
    solver_.factorize(upper_);
    if (solver_.info() != Eigen::Success) return false;
  }
  for (Index j = 0; j < head; ++j) {
    const Pattern& factor = solver_.matrixL().nestedExpression();
    const double* inner = factor.valuePtr() + factor.outerIndexPtr()[j];
    double* own = std::copy_n(inner, rows_of(factor, j).size(), entries_.data() + starts[j]);
    diagonal_[j] = inner[0];
    for (const double scale = 1 / inner[0]; own != entries_.data() + starts[j + 1]; ++own)
      *own *= scale;
    const double* all = entries_.data();
    for_each_pair(j, entries_, tail_, /*with_head=*/false,
                  [all](int a, int b, double& cell) { cell -= all[a] * all[b]; });
  }
  std::optional<Matrix> root = cholesky_of(std::move(tail_));
  if (!root) return false;
  tail_ = std::move(*root);
  diagonal_.tail(size - head) = tail_.diagonal();

  least_share_ = 1;
  for (Index j = 0; j < size; ++j)
    least_share_ =
        std::min(least_share_, diagonal_[j] * diagonal_[j] / values[pattern.outerIndexPtr()[j]]);
  return diagonal_.allFinite() && least_share_ > kLeastShare;
}

double SparseFactor::log_diagonal(Index first) const {
  return diagonal_.tail(diagonal_.size() - first).array().log().sum();
}

void SparseFactor::solve(Vector& x) const {
  for (Index j = 0; j < plan_.head; ++j) {
    const double own = x[j] /= diagonal_[j];
    const double* entry = column(j);
    for (const int row : rows_of(plan_.columns_, j).subspan(1)) x[row] -= *++entry * own;
  }
  tail_.triangularView<Eigen::Lower>().solveInPlace(x.tail(tail_.rows()));
  substitute_back(x, 0, x.size());
}

void SparseFactor::substitute_back(Vector& x, Index begin, Index end) const {
  if (end > plan_.head)
    tail_.transpose().triangularView<Eigen::Upper>().solveInPlace(x.tail(tail_.rows()));
  for (Index j = std::min(end, plan_.head); j-- > begin;) {
    double own = x[j];
    const double* entry = column(j);
    for (const int row : rows_of(plan_.columns_, j).subspan(1)) own -= *++entry * x[row];
    x[j] = own / diagonal_[j];
  }
}

Vector SparseFactor::selected_inverse() const {
  const Index head = plan_.head;
  const int* starts = plan_.columns_.outerIndexPtr();
  Matrix dense = gram_of(inverse_of(tail_));
  Vector sparse = Vector::Zero(entries_.size());
  for (Index j = head; j-- > 0;) {
    for_each_pair(j, sparse, dense, /*with_head=*/true, [&](int a, int b, double cell) {
      sparse[a] -= cell * entries_[b];
      if (a != b) sparse[b] -= cell * entries_[a];
    });
    const Index count = starts[j + 1] - starts[j] - 1;
    auto below = sparse.segment(starts[j] + 1, count);
    below /= diagonal_[j];
    sparse[starts[j]] =
        (1 / diagonal_[j] - below.dot(entries_.segment(starts[j] + 1, count))) / diagonal_[j];
  }
  Vector all(plan_.pattern.nonZeros());
  Index k = 0;
  for (const int place : plan_.places_) all[k++] = sparse[place];
  for (Index j = head; j < plan_.pattern.cols(); ++j) {
    for (const int row : rows_of(plan_.pattern, j)) all[k++] = dense(row - head, j - head);
  }
  return all;
}

}  // namespace cuelbo::detail
