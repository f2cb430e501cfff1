// The layers of a network: their shapes, their first weights, and their products on a back end.
#pragma once

#include "infer/fitters/network_weights.hpp"

namespace cuelbo::detail {

/// The layers between each of these widths and the next.
std::vector<Shape> shapes_between(std::span<const Index> widths);
/// Refuses a network past the limit.
Index count_weights(std::span<const Shape> shapes);

/// Normal weights of variance gain^2 / inputs, and biases of zero.
void append_random_layer(std::vector<double>& weights, Shape shape, double gain,
                         std::uint64_t seed);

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
