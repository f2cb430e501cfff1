#include <cuda_runtime.h>

#include <memory>

#include "cuda/tensor_cores.cuh"
#include "cuelbo/error.hpp"
#include "limits/loops.hpp"
#include "timing.hpp"

namespace cuelbo::bench {
namespace {

constexpr int kThreads = 256;
constexpr int kTensorChains = 4;

template <class Real>
__global__ void spin_kernel(Loop loop, int steps, double start, double* out) {
  *out = spin<Real>(loop, steps, start + threadIdx.x * 1e-3);
}

template <class Real>
__global__ void tensor_kernel(int steps, Real start, double* out) {
  using Sum = kernels::cuda::TensorSum<Real>;
  const typename Sum::Left left(start, start, start, start);
  Sum sums[kTensorChains];
  for (int step = 0; step < steps; ++step) {
    CUELBO_UNROLL
    for (Sum& sum : sums) sum.add(left, start, start);
  }
  *out = sums[0][0] + sums[1][1] + sums[2][2] + sums[3][3];
}

__global__ void read_kernel(const double2* numbers, std::size_t count, double* out) {
  double sum = 0;
  for (std::size_t i = blockIdx.x * kThreads + threadIdx.x; i < count;
       i += std::size_t{gridDim.x} * kThreads) {
    sum += numbers[i].x + numbers[i].y;
  }
  if (sum != 0) *out = sum;
}

void require(cudaError_t status) {
  if (status != cudaSuccess) throw Error(cudaGetErrorString(status));
}

class GpuRates final : public Rates {
 public:
  /// A simulator gets just enough work to run every kernel.
  GpuRates()
      : scale_(std::getenv("CUELBO_SMALL_TESTS") != nullptr ? 1 : 512),
        bytes_(std::size_t{scale_} * scale_ << 12) {
    int multiprocessors = 0;
    require(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    blocks_ = multiprocessors * (scale_ > 1 ? 16 : 1);
    void* memory = nullptr;
    require(cudaMalloc(&memory, bytes_));
    memory_.reset(static_cast<double*>(memory), cudaFree);
    require(cudaMemset(memory, 0, bytes_));
  }

  [[nodiscard]] double results(Loop loop, bool single_precision) const override {
    const auto kernel = single_precision ? spin_kernel<float> : spin_kernel<double>;
    const int steps = 8 * static_cast<int>(scale_);
    return 1.0 * steps * kChains * kThreads * blocks_ /
           time([&] { kernel<<<blocks_, kThreads>>>(loop, steps, 1, memory_.get()); });
  }

  [[nodiscard]] double bytes_read() const override {
    return static_cast<double>(bytes_) / time([&] {
             read_kernel<<<blocks_, kThreads>>>(reinterpret_cast<const double2*>(memory_.get()),
                                                bytes_ / sizeof(double2), memory_.get());
           });
  }

  [[nodiscard]] double tensor_multiply_adds(bool single_precision) const override {
    constexpr double kPerLane = 16 * 8 * 8 / 32.0;
    const int steps = 2 * static_cast<int>(scale_);
    return kPerLane * steps * kTensorChains * kThreads * blocks_ / time([&] {
             if (single_precision) {
               tensor_kernel<float><<<blocks_, kThreads>>>(steps, 1e-3F, memory_.get());
             } else {
               tensor_kernel<double><<<blocks_, kThreads>>>(steps, 1e-3, memory_.get());
             }
           });
  }

 private:
  template <class Launch>
  double time(const Launch& launch) const {
    return fastest_of(scale_ > 1 ? 10 : 1, [&] {
      launch();
      require(cudaGetLastError());
      require(cudaDeviceSynchronize());
    });
  }

  unsigned scale_;
  std::size_t bytes_;
  int blocks_ = 0;
  std::shared_ptr<double> memory_;
};

}  // namespace

std::unique_ptr<Rates> gpu_rates() { return std::make_unique<GpuRates>(); }

}  // namespace cuelbo::bench
