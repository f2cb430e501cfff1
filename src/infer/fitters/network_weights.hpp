#pragma once

#include "base/linear_algebra.hpp"
#include "neural/stage.hpp"
#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// A layer's matrix has a row for each input, a last one of biases, and a column for each output.
struct Shape {
  Index rows = 0;
  Index columns = 0;

  [[nodiscard]] Index size() const { return rows * columns; }
};

/// As Target::cost, for one draw's way forward through these layers.
inline double forward_cost(std::span<const Shape> shapes) {
  constexpr Index kUnitCost = 25;
  Index total = 0;
  for (const Shape& shape : shapes) total += shape.size() + kUnitCost * shape.columns;
  return static_cast<double>(total);
}

/// Matrices in one array on a back end, at first zero. On the host they lie row after row, and one
/// after another.
class Weights {
 public:
  Weights(Workspace& workspace, std::vector<Shape> shapes);

  [[nodiscard]] const kernels::Batch& operator[](Index matrix) const {
    return matrices_[to_size(matrix)];
  }
  /// All of them with their padding, for a stage that treats every number alike.
  [[nodiscard]] kernels::Batch whole() const {
    return {matrices_[0].values, kernels::kDrawPadding};
  }
  [[nodiscard]] kernels::CellStage cells() const { return {kernels::kDrawPadding, lines_}; }

  void put(std::span<const double> host) const;
  [[nodiscard]] std::vector<double> fetch() const;

 private:
  template <class F>
  void for_each_row(const F& f) const;

  Workspace& workspace_;
  std::vector<Shape> shapes_;
  std::vector<kernels::Batch> matrices_;
  Index lines_ = 0;
};

}  // namespace cuelbo::detail
