#include "models/network/perceptron.hpp"

#include <algorithm>

namespace cuelbo::detail {

Perceptron::Perceptron(Workspace& workspace, std::span<const Index> widths, Index first_matrix,
                       Index capacity, bool differentiates)
    : backend_(workspace.backend()), shapes_(shapes_between(widths)), first_matrix_(first_matrix) {
  for (const Index width : widths) values_.push_back(batch_with_ones(workspace, width, capacity));
  if (!differentiates) return;
  for (const Shape& shape : shapes_) slopes_.push_back(workspace.batch(shape.rows - 1, capacity));
  scratch_ = workspace.batch(capacity, std::ranges::max(widths)).values;
}

void Perceptron::forward(const Weights& weights, Index draws) const {
  for (std::size_t i = 0; i < shapes_.size(); ++i) {
    Layer{backend_, shapes_[i], draws}.forward(
        weights[first_matrix_ + static_cast<Index>(i)], values_[i], values_[i + 1],
        i + 1 < shapes_.size() ? kernels::Finish::activate : kernels::Finish::plain);
  }
}

void Perceptron::backward(const Weights& weights, kernels::Batch slopes, Index draws,
                          const Weights* gradient, bool to_inputs) const {
  for (std::size_t i = shapes_.size(); i-- > 0; slopes = slopes_[i]) {
    const Layer layer{backend_, shapes_[i], draws};
    const Index matrix = first_matrix_ + static_cast<Index>(i);
    if (gradient != nullptr) layer.differentiate(values_[i], slopes, scratch_, (*gradient)[matrix]);
    if (i > 0 || to_inputs)
      layer.backward(weights[matrix], slopes, slopes_[i], i > 0 ? values_[i] : kernels::Batch{});
  }
}

}  // namespace cuelbo::detail
