#pragma once

#include <span>
#include <vector>

#include "runtime/backend.hpp"

namespace cuelbo::detail {

template <class Container>
Index size_of(const Container& container) {
  return static_cast<Index>(container.size());
}

/// A count as the standard containers want it.
constexpr std::size_t to_size(Index count) { return static_cast<std::size_t>(count); }

/// Scratch memory on a back end. After `reset`, the nth request reuses the nth buffer, so repeating
/// a job allocates nothing.
class Workspace {
 public:
  explicit Workspace(Backend& backend) : backend_(backend) {}

  [[nodiscard]] Backend& backend() const { return backend_; }
  void reset() {
    used_ = 0;
    totals_.clear();
  }

  template <class T>
  T* array(Index count) {
    return static_cast<T*>(take(to_size(count) * sizeof(T)));
  }
  template <class T>
  T* zeros(Index count) {
    T* memory = array<T>(count);
    backend_.zero(memory, to_size(count) * sizeof(T));
    return memory;
  }
  /// Zeros that become results, all of which `expect_totals` sends for at once.
  template <class T>
  T* totals(Index count) {
    T* memory = zeros<T>(count);
    totals_.emplace_back(memory, to_size(count) * sizeof(T));
    return memory;
  }
  void expect_totals() const {
    for (const auto& [memory, bytes] : totals_) backend_.expect(memory, bytes);
  }
  template <class T>
  T* copy_of(std::span<const T> host) {
    T* memory = array<T>(size_of(host));
    backend_.upload(memory, host.data(), host.size_bytes());
    return memory;
  }
  template <class T>
  std::vector<T> fetch(const T* memory, Index count) const {
    std::vector<T> host(to_size(count));
    backend_.download(host.data(), memory, host.size() * sizeof(T));
    return host;
  }

  /// Room for one double per draw, padded.
  double* per_draw(Index draws) { return array<double>(stride_for(draws)); }
  kernels::Reals reals(Index count) { return {take(to_size(count) * backend_.real_bytes())}; }
  /// A copy of host numbers in the working precision.
  kernels::Reals reals(std::span<const double> host);
  void put(kernels::Reals to, std::span<const double> host) const;
  kernels::Batch batch(Index rows, Index draws);

  /// These move a batch to or from a host matrix that holds one draw after another.
  void put(const kernels::Batch& batch, Index rows, std::span<const double> host) const;
  [[nodiscard]] std::vector<double> fetch(const kernels::Batch& batch, Index rows,
                                          Index draws) const;

  /// An odd multiple of the padding, so that a batch's rows do not compete for cache sets.
  static Index stride_for(Index draws) {
    return (kernels::ceil_div(draws, kernels::kDrawPadding) | 1) * kernels::kDrawPadding;
  }

 private:
  void* take(std::size_t bytes);

  struct Slot {
    Buffer buffer;
    std::size_t bytes = 0;
  };
  Backend& backend_;
  std::vector<Slot> slots_;
  std::size_t used_ = 0;
  std::vector<std::pair<const void*, std::size_t>> totals_;
  mutable std::vector<float> rounded_;
};

}  // namespace cuelbo::detail
