#pragma once

#include <array>
#include <bit>
#include <functional>

#include "base/records.hpp"

namespace cuelbo::detail {

/// A set of a sweep's terms.
struct TermBits {
  static constexpr std::size_t kMost = 256;

  std::array<std::uint64_t, kMost / 64> words{};

  [[nodiscard]] bool has(std::size_t term) const {
    return (words[term / 64] >> (term % 64) & 1) != 0;
  }
  void flip(std::size_t term) { words[term / 64] ^= std::uint64_t{1} << (term % 64); }
  void add(std::size_t term) {
    if (!has(term)) flip(term);
  }
  void add(const TermBits& other) {
    for (std::size_t i = 0; i < words.size(); ++i) words[i] |= other.words[i];
  }
  [[nodiscard]] bool contains(const TermBits& other) const {
    TermBits both = *this;
    both.add(other);
    return both.words == words;
  }

  /// In ascending order.
  template <class F>
  void for_each(const F& f) const {
    for (std::size_t i = 0; i < words.size(); ++i) {
      for (std::uint64_t rest = words[i]; rest != 0; rest &= rest - 1)
        f(64 * i + static_cast<std::size_t>(std::countr_zero(rest)));
    }
  }
  [[nodiscard]] std::size_t count() const {
    std::size_t total = 0;
    for_each([&total](std::size_t) { ++total; });
    return total;
  }
};

/// One model of a sweep: a design with its likelihood and priors, and some of its terms.
struct Key {
  std::size_t base = 0;
  TermBits terms{};

  /// It chooses the model's draws, so they do not depend on when or where it is scored.
  [[nodiscard]] std::uint64_t hash() const {
    Hash hash;
    for (const std::uint64_t word : terms.words) hash.add(word);
    return hash.add(base).value();
  }
};

using KeyVisitor = std::function<void(const Key&)>;

}  // namespace cuelbo::detail
