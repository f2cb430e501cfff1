#pragma once

#include "models/network/layer.hpp"

namespace cuelbo::detail {

/// Layers with activations between them, and the memory to take `capacity` draws through.
class Perceptron {
 public:
  /// Its matrices are those from `first_matrix` on.
  Perceptron(Workspace& workspace, std::span<const Index> widths, Index first_matrix,
             Index capacity, bool differentiates);

  [[nodiscard]] const kernels::Batch& inputs() const { return values_.front(); }
  [[nodiscard]] const kernels::Batch& outputs() const { return values_.back(); }
  /// The slopes in the inputs, after a `backward` that goes as far as them.
  [[nodiscard]] const kernels::Batch& pull() const { return slopes_.front(); }

  void forward(const Weights& weights, Index draws) const;
  /// From the slopes in the outputs. It sets its part of the gradient, if that is given.
  void backward(const Weights& weights, kernels::Batch slopes, Index draws, const Weights* gradient,
                bool to_inputs) const;

 private:
  Backend& backend_;
  std::vector<Shape> shapes_;
  Index first_matrix_;
  std::vector<kernels::Batch> values_;
  std::vector<kernels::Batch> slopes_;
  kernels::Reals scratch_;
};

}  // namespace cuelbo::detail
