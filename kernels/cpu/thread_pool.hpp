// The CPU's threads. Each calling thread has workers of its own, started when first needed.
#pragma once

#include <cstdint>

namespace cuelbo::kernels::cpu {

inline constexpr int kMostThreads = 1024;

/// What the host program's OpenMP would use, if it has one. Otherwise OMP_NUM_THREADS, or else the
/// cores that this thread may run on.
int default_threads();

/// A reference to a callable that takes a block's number and does not throw.
class BlockFunction {
 public:
  BlockFunction() = default;
  template <class F>
  explicit BlockFunction(const F* f)
      : callable_(f), call_([](const void* callable, std::int64_t block) {
          (*static_cast<const F*>(callable))(block);
        }) {}

  void operator()(std::int64_t block) const noexcept { call_(callable_, block); }

 private:
  const void* callable_ = nullptr;
  void (*call_)(const void*, std::int64_t) = nullptr;
};

/// Calls f(0) ... f(blocks - 1) on up to `threads` threads, of which the caller is one. Inside
/// another such call, or inside the host's OpenMP region, the caller works alone.
void parallel_for(int threads, std::int32_t blocks, BlockFunction f);

}  // namespace cuelbo::kernels::cpu
