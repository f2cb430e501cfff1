#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cuda/launch.hpp"

namespace cuelbo::detail {

/// Turns runs of launches that keep coming, as an optimiser's do, into CUDA graphs. A run is known
/// by its kernels; a replay first sets the nodes whose arguments or shapes have changed.
class GraphCache {
 public:
  /// A run becomes a graph once it has been seen `repeats` times, or never if that is 0.
  explicit GraphCache(int repeats) : repeats_(repeats) {}

  /// Launches the run as a graph, or returns false if it is not yet worth one.
  bool replay(std::span<kernels::cuda::Launch> run, cudaStream_t stream);
  void clear() { entries_.clear(); }

 private:
  struct Entry {
    std::vector<kernels::cuda::Launch> launches;
    int seen = 0;
    std::vector<cudaGraphNode_t> nodes{};
    std::shared_ptr<CUgraph_st> graph{};
    std::shared_ptr<CUgraphExec_st> executable{};

    void instantiate();
  };

  int repeats_;
  std::vector<Entry> entries_;
};

}  // namespace cuelbo::detail
