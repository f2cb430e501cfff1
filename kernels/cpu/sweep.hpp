#pragma once

#include "sweep/batch.hpp"

namespace cuelbo::kernels::cpu {

/// Runs a batch with packs of `Bytes` bytes, and a thread for each warp.
template <int Bytes>
struct Sweeper {
  static void run(const SweepBatch& batch);
};

}  // namespace cuelbo::kernels::cpu
