// A warp's product of a 16 x 8 and an 8 x 8 matrix on the tensor cores, at the full accuracy of the
// working precision. With g = lane / 4 and t = lane % 4, a lane holds
//
//   left:    (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)
//   right:   (t, g), (t + 4, g)
//   result:  (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1)
#pragma once

#include "math/number.hpp"

namespace cuelbo::kernels::cuda {

template <class Real>
struct TensorSum;

/// TF32 keeps 11 of a float's 24 bits, so each operand goes as a high and a low part, and three
/// products stand for one. Tensor cores also truncate their sums: keep those short.
template <>
struct TensorSum<float> {
  static constexpr unsigned kHighBits = 0xffffe000U;

  struct Left {
    unsigned high[4];
    unsigned low[4];

    /// Rounded, so that the product of the low parts, which is left out, has no bias.
    __device__ Left(float a, float b, float c, float d) {
      const float values[] = {a, b, c, d};
      CUELBO_UNROLL
      for (int i = 0; i < 4; ++i) {
        high[i] = (__float_as_uint(values[i]) + 0x1000U) & kHighBits;
        low[i] = low_part(values[i], high[i]);
      }
    }
  };

  float large[4] = {};
  float small[4] = {};

  __device__ void add(const Left& left, float first, float second) {
    const unsigned high[] = {__float_as_uint(first) & kHighBits,
                             __float_as_uint(second) & kHighBits};
    multiply(small, left.low, high[0], high[1]);
    multiply(large, left.high, high[0], high[1]);
    multiply(small, left.high, low_part(first, high[0]), low_part(second, high[1]));
  }
  __device__ float operator[](int i) const { return large[i] + small[i]; }

 private:
  /// The instruction ignores the bits that TF32 lacks.
  static __device__ unsigned low_part(float value, unsigned high) {
    return __float_as_uint(value - __uint_as_float(high));
  }

  static __device__ void multiply(float (&sum)[4], const unsigned (&a)[4], unsigned b0,
                                  unsigned b1) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
};

template <>
struct TensorSum<double> {
  struct Left {
    double a[4];  // NOLINT(modernize-use-default-member-init): it takes the arguments for constants

    __device__ Left(double first, double second, double third, double fourth)
        : a{first, second, third, fourth} {}
  };

  double sum[4] = {};

  __device__ void add(const Left& left, double first, double second) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3])
        : "d"(left.a[0]), "d"(left.a[1]), "d"(left.a[2]), "d"(left.a[3]), "d"(first), "d"(second));
#else
    CUELBO_UNROLL
    for (Index i = 0; i < 4; ++i) {
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                   : "+d"(sum[i % 2 * 2]), "+d"(sum[i % 2 * 2 + 1])
                   : "d"(left.a[i]), "d"(i < 2 ? first : second));
    }
#endif
  }
  __device__ double operator[](int i) const { return sum[i]; }
};

}  // namespace cuelbo::kernels::cuda
