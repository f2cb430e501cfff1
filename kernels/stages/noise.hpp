#pragma once

#include "math/random_bits.hpp"
#include "math/special.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

enum class NoiseKind { independent, antithetic, sobol };

inline constexpr int kSobolBits = 32;

/// An endless sequence of standard normal vectors, in groups. The members of a group are always
/// independent of each other; antithetic and Sobol draws are correlated across groups.
struct NoiseSource {
  NoiseKind kind = NoiseKind::independent;
  std::uint64_t seed = 0;
  std::uint32_t stream = 0;
  Index group_size = 1;
  Index points = 1;                           ///< Sobol: groups in each scramble,
  int point_bits = 0;                         ///< the bits that number them,
  const std::uint32_t* directions = nullptr;  ///< and kSobolBits direction numbers per coordinate.
  /// If given, a count in the back end's memory that changes the seed, so that a replay is fresh.
  const std::uint64_t* round = nullptr;
};

/// Fills a batch with draws first, first + 1, ... of a source. The Philox key is the seed and the
/// counter is (coordinate / 4, address low, address high, stream).
struct DrawNoise : DrawStage {
  NoiseSource source;
  Index first = 0;
  Batch noise;
  Index first_block = 0;  ///< Row 0 is coordinate 4 * first_block. Not for Sobol draws.

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    using U = Like<std::uint32_t, V>;
    // A large odd step keeps the rounds of one seed apart from those of the next.
    const std::uint64_t seed =
        source.seed + (source.round == nullptr ? 0 : *source.round * 0x9E3779B97F4A7C15U);
    Words<U> counter{{U{}, U{}, U{}, splat<U>(source.stream)}};
    U variant{};
    for (int lane = 0; lane < kLanes<V>; ++lane) {
      const Address address = locate(first + draw + lane);
      set_lane(counter.word[1], lane, static_cast<std::uint32_t>(address.index));
      set_lane(counter.word[2], lane, static_cast<std::uint32_t>(address.index >> 32));
      set_lane(variant, lane, address.variant);
    }
    const bool is_sobol = source.kind == NoiseKind::sobol;
    if (is_sobol) {
      // Each member of a group walks the points in its own order, or members would move together.
      counter.word[0] = ~U{};
      variant = owen_scramble(variant, philox(counter, seed).word[0]);
    }
    for (Index row = 0; row < rows; row += 4) {
      counter.word[0] = splat<U>(first_block + row / 4);
      Words<U> bits = philox(counter, seed);
      const auto count = at_most<Index>(rows - row, 4);
      CUELBO_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (!is_sobol) {
          bits.word[i] ^= variant;
        } else if (i < count) {
          const std::uint32_t* directions = source.directions + (row + i) * kSobolBits;
          bits.word[i] = owen_scramble(sobol(variant, source.point_bits, directions), bits.word[i]);
        }
      }
      // All four with no branch between them, so that their long chains overlap. Spare ones go to
      // the last row, which its own then overwrites.
      CUELBO_UNROLL
      for (int i = 3; i >= 0; --i) {
        noise.set(row + at_most<Index>(i, count - 1), draw, normal_from_bits<V>(bits.word[i]));
      }
    }
  }

 private:
  /// Draws with the same index share their Philox bits, and differ by their variant: a mask that
  /// mirrors an antithetic draw, or the number of a Sobol point.
  struct Address {
    Index index;
    std::uint32_t variant;
  };

  [[nodiscard]] CUELBO_INLINE Address locate(Index draw) const {
    if (source.kind == NoiseKind::independent) return {draw, 0};
    const Index group = draw / source.group_size;
    const Index member = draw % source.group_size;
    if (source.kind == NoiseKind::antithetic) {
      return {group / 2 * source.group_size + member, group % 2 == 0 ? 0U : ~0U};
    }
    return {group / source.points * source.group_size + member,
            static_cast<std::uint32_t>(group % source.points)};
  }
};

}  // namespace cuelbo::kernels
