#include <cub/device/device_radix_sort.cuh>

#include "cuda/launch.hpp"

namespace cuelbo::kernels::cuda {

cudaError_t launch_sort(void* scratch, std::size_t& scratch_bytes, double* keys,
                        std::int32_t* values, int count, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortPairsDescending(scratch, scratch_bytes, keys, keys + count,
                                                   values, values + count, count, 0, 64, stream);
}

}  // namespace cuelbo::kernels::cuda
