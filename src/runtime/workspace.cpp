#include "runtime/workspace.hpp"

#include <algorithm>

namespace cuelbo::detail {

void* Workspace::take(std::size_t bytes) {
  if (used_ == slots_.size()) slots_.emplace_back();
  Slot& slot = slots_[used_++];
  if (slot.bytes < bytes) {
    slot = {};  // freed first, and left empty if the allocation fails
    slot = {backend_.allocate(bytes), bytes};
  }
  return slot.buffer.get();
}

void Workspace::put(kernels::Reals to, std::span<const double> host) const {
  if (!backend_.single()) {
    backend_.upload(to.data, host.data(), host.size_bytes());
    return;
  }
  // In pieces, so that a large design is never held a third time.
  constexpr std::size_t kPiece = std::size_t{1} << 18;

  for (std::size_t done = 0; done < host.size(); done += kPiece) {
    const auto piece = host.subspan(done, std::min(kPiece, host.size() - done));
    rounded_.assign(piece.begin(), piece.end());
    backend_.upload(to.as<float>() + done, rounded_.data(), rounded_.size() * sizeof(float));
  }
}

kernels::Reals Workspace::reals(std::span<const double> host) {
  const kernels::Reals copy = reals(size_of(host));
  put(copy, host);
  return copy;
}

kernels::Batch Workspace::batch(Index rows, Index draws) {
  const Index stride = stride_for(draws);
  return {reals(rows * stride), stride};
}

void Workspace::put(const kernels::Batch& batch, Index rows, std::span<const double> host) const {
  std::vector<double> transposed(to_size(rows * batch.stride));
  for (Index draw = 0; draw < size_of(host) / rows; ++draw) {
    for (Index row = 0; row < rows; ++row) {
      transposed[to_size(row * batch.stride + draw)] = host[to_size(draw * rows + row)];
    }
  }
  put(batch.values, transposed);
}

std::vector<double> Workspace::fetch(const kernels::Batch& batch, Index rows, Index draws) const {
  std::vector<double> host(to_size(rows * draws));
  const auto transpose = [&](const auto& stored) {
    for (Index draw = 0; draw < draws; ++draw) {
      for (Index row = 0; row < rows; ++row) {
        host[to_size(draw * rows + row)] = stored[to_size(row * batch.stride + draw)];
      }
    }
  };
  if (backend_.single()) {
    transpose(fetch(batch.values.as<float>(), rows * batch.stride));
  } else {
    transpose(fetch(batch.values.as<double>(), rows * batch.stride));
  }
  return host;
}

}  // namespace cuelbo::detail
