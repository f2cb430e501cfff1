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

/// The layers between each of these widths and the next.
std::vector<Shape> shapes_between(std::span<const Index> widths);
/// Refuses a network past the limit.
Index count_weights(std::span<const Shape> shapes);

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

/// A batch with one more row, of ones, for a layer's biases.
kernels::Batch batch_with_ones(Workspace& workspace, Index rows, Index draws);

/// A copy with a row for each of the matrix's, as kernels::Transpose takes it.
inline kernels::Batch place_rows(Workspace& workspace, const RowMatrix& rows) {
  const kernels::Reals placed = workspace.reals(rows.size() + kernels::kDrawPadding);
  workspace.put(placed, {rows.data(), to_size(rows.size())});
  return {placed, rows.cols()};
}

/// The batch's columns from this one on.
inline kernels::Batch from_column(const Backend& backend, const kernels::Batch& batch,
                                  Index first) {
  return {kernels::Batch{batch.values, 1}.from_row(first, backend.real_bytes()).values,
          batch.stride};
}

/// The three products of a layer.
struct Layer {
  Backend& backend;
  Shape shape;
  Index draws;

  void forward(const kernels::Batch& weights, const kernels::Batch& in, const kernels::Batch& out,
               kernels::Finish finish = kernels::Finish::plain) const {
    backend.run_neural(
        {kernels::Dense{draws, shape.columns, shape.rows, weights, true, in, out, finish}});
  }
  /// With `activations`, it goes back through those too.
  void backward(const kernels::Batch& weights, const kernels::Batch& slopes,
                const kernels::Batch& out, const kernels::Batch& activations = {}) const {
    backend.run_neural({kernels::Dense{
        draws, shape.rows - 1, shape.columns, weights, false, slopes, out,
        activations ? kernels::Finish::times_slope : kernels::Finish::plain, activations}});
  }
  /// `scratch` has a row for each draw.
  void differentiate(const kernels::Batch& in, const kernels::Batch& slopes, kernels::Reals scratch,
                     const kernels::Batch& gradient) const {
    const kernels::Batch turned{scratch, Workspace::stride_for(shape.columns)};
    backend.run_neural({kernels::Transpose{{shape.columns, draws}, slopes, turned}});
    backend.run_neural(
        {kernels::Dense{shape.columns, shape.rows, draws, in, false, turned, gradient}});
  }
};

}  // namespace cuelbo::detail
