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
    if (source.kind == NoiseKind::independent) {
      U steps{};
      for (int lane = 0; lane < kLanes<V>; ++lane) set_lane(steps, lane, lane);
      counter.word[1] = steps + static_cast<std::uint32_t>(first + draw);
      const U high = splat<U>((first + draw) >> 32);
      counter.word[2] = counter.word[1] < steps ? high + 1 : high;
    } else {
      Address address = locate(first + draw);
      for (int lane = 0; lane < kLanes<V>; ++lane, advance(address)) {
        const Index index = address.unit * source.group_size + address.member;
        set_lane(counter.word[1], lane, static_cast<std::uint32_t>(index));
        set_lane(counter.word[2], lane, static_cast<std::uint32_t>(index >> 32));
        set_lane(variant, lane, static_cast<std::uint32_t>(address.variant));
      }
      if (source.kind == NoiseKind::antithetic) variant = 0U - variant;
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
      V normals[4];
      normals_from_bits(bits.word, normals);
      CUELBO_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (i < count) noise.set(row + i, draw, normals[i]);
      }
    }
  }

 private:
  /// Draws of one unit and member share their Philox bits, and differ by their variant: which side
  /// of an antithetic pair, or which Sobol point.
  struct Address {
    Index unit;
    Index variant;
    Index member;
  };

  [[nodiscard]] CUELBO_INLINE Index variants() const {
    return source.kind == NoiseKind::antithetic ? 2 : source.points;
  }
  [[nodiscard]] CUELBO_INLINE Address locate(Index draw) const {
    const Index group = draw / source.group_size;
    return {group / variants(), group % variants(), draw % source.group_size};
  }
  CUELBO_INLINE void advance(Address& address) const {
    if (++address.member < source.group_size) return;
    address.member = 0;
    if (++address.variant < variants()) return;
    address = {address.unit + 1, 0, 0};
  }
};

}  // namespace cuelbo::kernels
