// A mixed model's effects and coefficients as one vector, in the order in which they are
// eliminated, and the sparse sums between that vector and the rows.
//
// The first factor is the one with the most effects, and each next one is a factor that it is
// nested in. Those are the layers. Given all the rest, which is the trunk, a layer's groups are
// independent.
#pragma once

#include "models/general/general.hpp"
#include "models/mixed/scales.hpp"
#include "models/mixed/sparse_factor.hpp"

namespace cuelbo::detail {

/// A group term in the fitted rows.
struct TermColumns {
  std::vector<std::uint32_t> codes;
  std::vector<double> values;  ///< Its columns, row after row.
};

/// The terms that group the rows alike. A group's effects are a block: each output's columns.
struct Grouping {
  std::vector<std::size_t> terms{};
  std::vector<std::uint32_t> codes{};  ///< In the table's order of rows.
  Index levels = 1;
  Index first_column = 0;
  Index columns = 0;
  Index width = 0;
  std::vector<int> firsts{};   ///< Where each group's block starts.
  std::vector<int> parents{};  ///< Below the top layer: each group's own in the next.
};

class EffectsField {
 public:
  EffectsField(const GeneralRows& general, const EffectsLayout& layout,
               std::vector<TermColumns> terms);

  [[nodiscard]] Index rows() const { return x.cols(); }
  [[nodiscard]] Index size() const { return size_of(sources); }
  /// The coefficients, which come last.
  [[nodiscard]] const Grouping& fixed() const { return groupings.back(); }
  [[nodiscard]] const Pattern& pattern() const { return plan->pattern; }
  /// Where an entry of a block is among a matrix's values, for row >= column.
  [[nodiscard]] Index cell(Index first, Index row, Index column) const {
    return pattern().outerIndexPtr()[first + column] + row - column;
  }

  // Whatever belongs to the rows has a column for each. A square of outputs is flattened.

  /// Z u, without the offset.
  [[nodiscard]] Matrix product(const Vector& u) const;
  [[nodiscard]] Matrix predictors(const Vector& u) const { return product(u).rowwise() + offset; }
  /// Z^T slopes
  [[nodiscard]] Vector gather_slopes(const Matrix& slopes) const;
  /// Z^T W Z
  [[nodiscard]] Vector gather_curvatures(const Matrix& curvatures) const;
  /// The covariance of each row's predictors, from that of u.
  [[nodiscard]] Matrix spread_covariance(const Vector& covariance) const;
  /// A symmetric matrix with these values, times u.
  [[nodiscard]] Vector times(const Vector& values, const Vector& u) const;

  Index outputs;
  std::vector<Grouping> groupings;  ///< The layers come first.
  Index layers = 0;
  Index trunk = 0;           ///< Where it starts.
  std::vector<Index> order;  ///< Its rows' places in the table. Each leaf's are together.
  Matrix x;                  ///< Every grouping's columns.
  Eigen::RowVectorXd offset;
  Eigen::MatrixXi firsts;      ///< Where the row's block starts, for each grouping.
  std::vector<Index> sources;  ///< Each entry's place among a fit's draws.
  std::unique_ptr<const SparsePlan> plan;

 private:
  void find_layers();
  void arrange_rows(const GeneralRows& general, const std::vector<TermColumns>& terms);
  /// Sets where each block starts, and returns where the factor turns dense.
  Index order_blocks();
  void find_sources(const EffectsLayout& layout);
  void find_cells(Index head);
  template <class Visit>
  void for_each_run(Index row, const Visit& visit) const;

  /// For each pair of groupings: how far from a column's end the later block's entries start.
  Eigen::MatrixXi reaches_;
};

}  // namespace cuelbo::detail
