// The addresses of random draws, and the host's draws from them.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>

namespace cuelbo::detail {

/// What draws are for. Draws for different purposes, or different rounds, are independent. Seeded
/// results depend on these values, so new ones go last.
enum class Purpose : std::uint8_t {
  estimate,
  optimise,
  elbo,
  iw_bound,
  adapt,
  evidence,
  adam_step,
  adam_check,
  restart,
  objective,
  variance,
  reference,
  start,
  hold_out,
  chain,
  thinning,
  shuffle,
  prediction,
  modes,
  annealing,
  audit,
  pairs,
  leave_one_out,
};

constexpr std::uint32_t stream_for(Purpose purpose, int round = 0) {
  return static_cast<std::uint32_t>(purpose) << 24 | static_cast<std::uint32_t>(round);
}

/// Philox words for the host, as a standard generator. The n-th word depends only on n and on the
/// constructor's arguments, so a start or a chain does not depend on those before it.
class Random {
 public:
  using result_type = std::uint64_t;

  /// `index` tells apart the users of one purpose, such as starts.
  Random(std::uint64_t seed, Purpose purpose, std::int64_t index = 0)
      : seed_(seed), stream_(stream_for(purpose)), index_(static_cast<std::uint32_t>(index)) {}

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }
  result_type operator()() {
    if (drawn_ % 2 == 0) words_ = block(drawn_ / 2);
    return words_[drawn_++ % 2];
  }

  /// In [0, 1).
  double uniform() { return static_cast<double>((*this)() >> 11) * 0x1p-53; }
  double normal();
  /// Unlike std::shuffle, it is the same with every standard library.
  template <class T>
  void shuffle(std::span<T> values) {
    for (std::size_t left = values.size(); left > 1; --left)
      std::swap(values[left - 1], values[(*this)() % left]);
  }

 private:
  [[nodiscard]] std::array<result_type, 2> block(std::uint64_t counter) const;

  std::uint64_t seed_;
  std::uint32_t stream_;
  std::uint32_t index_;
  std::uint64_t drawn_ = 0;
  std::array<result_type, 2> words_{};
};

}  // namespace cuelbo::detail
