// Random bits as pure functions of an address, so that no draw depends on who computes it.
#pragma once

#include "math/number.hpp"

#ifdef __CUDACC__
#include <curand_philox4x32_x.h>
#endif

namespace cuelbo::kernels {

template <class U>
struct Words {
  U word[4];
};

/// The low half of each 64-bit lane, times b.
template <class Wide>
CUELBO_INLINE Wide multiply_low(Wide a, std::uint32_t b) {
#ifdef CUELBO_X86_PACKS
  // Compilers do not find the widening multiplication in the portable form, which is 3x slower.
  if constexpr (kIs512<Wide, std::uint64_t>) {
    return Wide(_mm512_maskz_mul_epu32(kAllLanes, __m512i(a), __m512i(splat<Wide>(b))));
  } else if constexpr (kIs256<Wide, std::uint64_t>) {
    return Wide(_mm256_mul_epu32(__m256i(a), __m256i(splat<Wide>(b))));
  } else if constexpr (sizeof(Wide) == 16) {
    return Wide(_mm_mul_epu32(__m128i(a), __m128i(splat<Wide>(b))));
  }
#endif
  return (a & 0xffffffffU) * std::uint64_t{b};
}

/// Philox's rounds on words in the low halves of 64-bit lanes. The high halves are never read, so
/// nothing is spent on clearing them.
template <class Wide>
CUELBO_INLINE Words<Wide> philox_rounds(Words<Wide> counter, std::uint64_t seed) {
  std::uint64_t key_low = seed;
  std::uint64_t key_high = seed >> 32;
  const Wide* word = counter.word;
  CUELBO_UNROLL
  for (int round = 0; round < 10; ++round) {
    const Wide first = multiply_low(word[0], 0xD2511F53U);
    const Wide second = multiply_low(word[2], 0xCD9E8D57U);
    counter = {{second >> 32 ^ word[1] ^ key_low, second, first >> 32 ^ word[3] ^ key_high, first}};
    key_low += 0x9E3779B9U;
    key_high += 0xBB67AE85U;
  }
  return counter;
}

/// Philox4x32-10 (Salmon et al. 2011): cuRAND's on the GPU, and the same bits on the CPU.
template <class U>
CUELBO_INLINE Words<U> philox(Words<U> counter, std::uint64_t seed) {
  U* word = counter.word;
#ifdef __CUDA_ARCH__
  const uint4 bits = curand_Philox4x32_10(
      {word[0], word[1], word[2], word[3]},
      {static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32)});
  return {{bits.x, bits.y, bits.z, bits.w}};
#else
  if constexpr (kLanes<U> * sizeof(std::uint64_t) <= __BIGGEST_ALIGNMENT__) {
    Words<Like<std::uint64_t, U> > wide;
    for (int i = 0; i < 4; ++i) wide.word[i] = convert<std::uint64_t>(word[i]);
    wide = philox_rounds(wide, seed);
    for (int i = 0; i < 4; ++i) word[i] = convert<std::uint32_t>(wide.word[i]);
  } else {
    using Pairs = Pack<std::uint64_t, kLanes<U> / 2>;
    Words<Pairs> even;
    Words<Pairs> odd;
    for (int i = 0; i < 4; ++i) {
      even.word[i] = Pairs(word[i]);
      odd.word[i] = Pairs(word[i]) >> 32;
    }
    even = philox_rounds(even, seed);
    odd = philox_rounds(odd, seed);
    for (int i = 0; i < 4; ++i) word[i] = U((even.word[i] & 0xffffffffU) | odd.word[i] << 32);
  }
  return counter;
#endif
}

template <class U>
CUELBO_INLINE U reverse_bits(U x) {
#ifdef __CUDA_ARCH__
  return __brev(x);
#else
  x = ((x >> 1) & 0x55555555U) | ((x & 0x55555555U) << 1);
  x = ((x >> 2) & 0x33333333U) | ((x & 0x33333333U) << 2);
  x = ((x >> 4) & 0x0f0f0f0fU) | ((x & 0x0f0f0f0fU) << 4);
  x = ((x >> 8) & 0x00ff00ffU) | ((x & 0x00ff00ffU) << 8);
  return (x >> 16) | (x << 16);
#endif
}

/// A hashed Owen scramble (Burley 2020): whether a bit flips depends on the seed and on the bits
/// above it alone. A uniform seed makes the result uniform, so estimates stay unbiased.
template <class U>
CUELBO_INLINE U owen_scramble(U x, U seed) {
  x = reverse_bits(x) + seed;
  x ^= x * 0x6c50b47cU;
  x ^= x * 0xb82f1e52U;
  x ^= x * 0xc7afe638U;
  x ^= x * 0x8d22f6e6U;
  return reverse_bits(x);
}

/// One coordinate of the Sobol point named by the low `index_bits` bits of `index`.
template <class U>
CUELBO_INLINE U sobol(U index, int index_bits, const std::uint32_t* directions) {
  U point{};
  for (int bit = 0; bit < index_bits; ++bit)
    point ^= (0U - ((index >> bit) & 1U)) & directions[bit];
  return point;
}

}  // namespace cuelbo::kernels
