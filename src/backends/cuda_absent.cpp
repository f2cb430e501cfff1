// Stands in for cuda_backend.cpp in a build without CUDA.
#include "backends/backend.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {

std::vector<DeviceInfo> describe_gpus() {
  return {{Device::cuda, -1, false, "no GPU", "this copy of cuelbo was built without CUDA"}};
}

std::unique_ptr<Backend> make_cuda_backend(const ContextOptions& /*options*/,
                                           std::optional<int> /*graph_repeats*/) {
  throw Error("no usable GPU: " + describe_gpus().front().detail);
}

}  // namespace cuelbo::detail
