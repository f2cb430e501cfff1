#include "runtime/cuda_graphs.hpp"

#include <algorithm>

#include "runtime/cuda_calls.hpp"

namespace cuelbo::detail {
namespace {

using kernels::cuda::Launch;

/// `argument` must outlive the result.
cudaKernelNodeParams node_of(const Launch& launch, void*& argument) {
  argument = const_cast<unsigned char*>(launch.argument);
  return {const_cast<void*>(launch.kernel),
          launch.grid,
          launch.threads,
          launch.shared_bytes,
          &argument,
          nullptr};
}

}  // namespace

void GraphCache::Entry::instantiate() {
  cudaGraph_t made = nullptr;
  check(cudaGraphCreate(&made, 0), "create a graph");
  graph.reset(made, cudaGraphDestroy);
  nodes.resize(launches.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    void* argument = nullptr;
    const cudaKernelNodeParams node = node_of(launches[i], argument);
    check(cudaGraphAddKernelNode(&nodes[i], made, i == 0 ? nullptr : &nodes[i - 1], i == 0 ? 0 : 1,
                                 &node),
          "add a kernel to a graph");
  }
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, made, 0), "instantiate a graph");
  executable.reset(ready, cudaGraphExecDestroy);
}

bool GraphCache::replay(std::span<Launch> run, cudaStream_t stream) {
  constexpr std::size_t kLeastLaunches = 3;
  constexpr std::size_t kMostEntries = 16;
  if (repeats_ == 0 || run.size() < kLeastLaunches) return false;
  auto entry = std::ranges::find_if(entries_, [&](const Entry& e) {
    return std::ranges::equal(e.launches, run, {}, &Launch::kernel, &Launch::kernel);
  });
  if (entry == entries_.end()) {
    if (entries_.size() == kMostEntries) entries_.erase(entries_.begin());
    entry = entries_.insert(entries_.end(), {{run.begin(), run.end()}});
  }
  if (!entry->executable) {
    if (++entry->seen < repeats_) return false;
    std::ranges::copy(run, entry->launches.begin());
    entry->instantiate();
  }
  for (std::size_t i = 0; i < run.size(); ++i) {
    if (run[i] == entry->launches[i]) continue;
    void* argument = nullptr;
    const cudaKernelNodeParams node = node_of(run[i], argument);
    check(cudaGraphExecKernelNodeSetParams(entry->executable.get(), entry->nodes[i], &node),
          "update a graph");
    entry->launches[i] = run[i];
  }
  check(cudaGraphLaunch(entry->executable.get(), stream), "launch a graph");
  return true;
}

}  // namespace cuelbo::detail
