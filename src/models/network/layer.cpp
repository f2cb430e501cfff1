#include "models/network/layer.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/random.hpp"

namespace cuelbo::detail {

std::vector<Shape> shapes_between(std::span<const Index> widths) {
  std::vector<Shape> shapes;
  for (std::size_t i = 1; i < widths.size(); ++i) shapes.push_back({widths[i - 1] + 1, widths[i]});
  return shapes;
}

Index count_weights(std::span<const Shape> shapes) {
  constexpr Index kMostWeights = Index{1} << 23;
  Index count = 0;
  for (const Shape& shape : shapes) count += shape.size();
  if (count > kMostWeights)
    throw InputError(
        fmt::format("the network has {} weights, and the limit is {}", count, kMostWeights));
  return count;
}

void append_random_layer(std::vector<double>& weights, Shape shape, double gain,
                         std::uint64_t seed) {
  Random random(seed, Purpose::start, size_of(weights));
  const Index inputs = shape.rows - 1;
  for (Index i = 0; i < inputs * shape.columns; ++i)
    weights.push_back(gain * random.normal() / std::sqrt(inputs));
  weights.resize(weights.size() + to_size(shape.columns));
}

kernels::Batch batch_with_ones(Workspace& workspace, Index rows, Index draws) {
  const kernels::Batch batch = workspace.batch(rows + 1, draws);
  workspace.put(batch.from_row(rows, workspace.backend().real_bytes()).values,
                std::vector<double>(to_size(batch.stride), 1));
  return batch;
}

}  // namespace cuelbo::detail
