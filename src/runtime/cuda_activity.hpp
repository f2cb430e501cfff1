// What a CUDA back end has asked of its card. The counts are the same in a simulator.
#pragma once

#include "runtime/backend.hpp"

namespace cuelbo::detail {

struct GpuActivity {
  Index launches = 0;  ///< Of single kernels, and not of those in a graph.
  Index graph_launches = 0;
  Index waits = 0;  ///< By the host, for work that it had sent.
  Index bytes_up = 0;
  Index bytes_down = 0;
  /// The grid with the most threads. Those that only copy do not count.
  Index widest_blocks = 0;
  Index widest_threads = 0;
  double blocked_seconds = 0;  ///< In waits, and in copies that may wait.

  void add_grid(Index blocks, Index block_threads) {
    if (blocks * block_threads <= widest_threads) return;
    widest_blocks = blocks;
    widest_threads = blocks * block_threads;
  }
};

class CountingBackend : public Backend {
 public:
  using Backend::Backend;

  /// Since the last call.
  virtual GpuActivity take_activity() = 0;
};

/// The back end must be a GPU's.
inline GpuActivity take_activity(Backend& backend) {
  return dynamic_cast<CountingBackend&>(backend).take_activity();
}

}  // namespace cuelbo::detail
