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

template <class U>
struct WideProduct {
  U high;
  U low;
};

template <class U>
CUELBO_INLINE WideProduct<U> multiply_wide(U a, std::uint32_t b) {
#ifdef CUELBO_X86_PACKS
  // Compilers do not find the widening multiplication in the portable form, which is 3x slower.
  constexpr bool kNative = sizeof(U) >= 16 && sizeof(U) <= __BIGGEST_ALIGNMENT__;
  if constexpr (kNative) {
    using Pairs = Pack<std::uint64_t, kLanes<U> / 2>;
    const auto low_halves_times_b = [b](Pairs pairs) {
      if constexpr (sizeof(U) == 16) {
        return Pairs(_mm_mul_epu32(__m128i(pairs), __m128i(splat<Pairs>(b))));
      } else if constexpr (sizeof(U) == 32) {
        return Pairs(_mm256_mul_epu32(__m256i(pairs), __m256i(splat<Pairs>(b))));
      } else {
        return Pairs(_mm512_maskz_mul_epu32(0xff, __m512i(pairs), __m512i(splat<Pairs>(b))));
      }
    };
    const Pairs even = low_halves_times_b(Pairs(a));
    const Pairs odd = low_halves_times_b(Pairs(a) >> 32);
    constexpr std::uint64_t kLowHalf = 0xffffffff;
    return {U((even >> 32) | (odd & ~kLowHalf)), U((even & kLowHalf) | (odd << 32))};
  }
#endif
  const auto product = convert<std::uint64_t>(a) * std::uint64_t{b};
  return {convert<std::uint32_t>(product >> 32), convert<std::uint32_t>(product)};
}

/// Philox4x32-10 (Salmon et al. 2011): cuRAND's on the GPU, and the same bits on the CPU.
template <class U>
CUELBO_INLINE Words<U> philox(Words<U> counter, std::uint64_t seed) {
  auto key_low = static_cast<std::uint32_t>(seed);
  auto key_high = static_cast<std::uint32_t>(seed >> 32);
  const U* word = counter.word;
#ifdef __CUDA_ARCH__
  const uint4 bits =
      curand_Philox4x32_10({word[0], word[1], word[2], word[3]}, {key_low, key_high});
  return {{bits.x, bits.y, bits.z, bits.w}};
#else
  for (int round = 0; round < 10; ++round) {
    const WideProduct<U> first = multiply_wide(word[0], 0xD2511F53U);
    const WideProduct<U> second = multiply_wide(word[2], 0xCD9E8D57U);
    counter = {
        {second.high ^ word[1] ^ key_low, second.low, first.high ^ word[3] ^ key_high, first.low}};
    key_low += 0x9E3779B9U;
    key_high += 0xBB67AE85U;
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
