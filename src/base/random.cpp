#include "base/random.hpp"

#include <boost/random/normal_distribution.hpp>

#include "math/random_bits.hpp"

namespace cuelbo::detail {

double Random::normal() { return boost::random::normal_distribution<double>()(*this); }

std::array<std::uint64_t, 2> Random::block(std::uint64_t counter) const {
  // The kernels' draws have a small third word, and a request's side bits have all ones there.
  const auto high = ~std::uint32_t{1} - static_cast<std::uint32_t>(counter >> 32);
  const auto bits = kernels::philox<std::uint32_t>(
      {{static_cast<std::uint32_t>(counter), index_, high, stream_}}, seed_);
  return {std::uint64_t{bits.word[0]} << 32 | bits.word[1],
          std::uint64_t{bits.word[2]} << 32 | bits.word[3]};
}

}  // namespace cuelbo::detail
