#include "infer/fitters/network_weights.hpp"

#include <algorithm>

namespace cuelbo::detail {

Weights::Weights(Workspace& workspace, std::vector<Shape> shapes)
    : workspace_(workspace), shapes_(std::move(shapes)) {
  std::vector<Index> starts;
  for (const Shape& shape : shapes_) {
    starts.push_back(lines_);
    lines_ += shape.rows * Workspace::stride_for(shape.columns) / kernels::kDrawPadding;
  }
  const std::size_t bytes = workspace.backend().real_bytes();
  const kernels::Batch all{
      {workspace.zeros<char>(lines_ * kernels::kDrawPadding * static_cast<Index>(bytes))},
      kernels::kDrawPadding};
  for (std::size_t i = 0; i < shapes_.size(); ++i)
    matrices_.push_back(
        {all.from_row(starts[i], bytes).values, Workspace::stride_for(shapes_[i].columns)});
}

/// Calls f(its place on the host, its place with padding, its length).
template <class F>
void Weights::for_each_row(const F& f) const {
  Index tight = 0;
  Index padded = 0;
  for (const Shape& shape : shapes_) {
    for (Index row = 0; row < shape.rows; ++row) {
      f(tight, padded, shape.columns);
      tight += shape.columns;
      padded += Workspace::stride_for(shape.columns);
    }
  }
}

void Weights::put(std::span<const double> host) const {
  std::vector<double> all(to_size(lines_ * kernels::kDrawPadding));
  for_each_row([&](Index tight, Index padded, Index count) {
    std::copy_n(host.begin() + tight, count, all.begin() + padded);
  });
  workspace_.put(whole().values, all);
}

std::vector<double> Weights::fetch() const {
  const Index size = lines_ * kernels::kDrawPadding;
  const std::vector<double> all = workspace_.fetch({whole().values, size}, 1, size);
  std::vector<double> host;
  for_each_row([&](Index /*tight*/, Index padded, Index count) {
    host.insert(host.end(), all.begin() + padded, all.begin() + padded + count);
  });
  return host;
}

}  // namespace cuelbo::detail
