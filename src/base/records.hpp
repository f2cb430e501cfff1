// Results as bytes, which pass between processes and into checkpoints.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {

static_assert(std::endian::native == std::endian::little, "checkpoints are little-endian");

template <class T>
std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}
template <class T>
std::string_view bytes_of_one(const T& value) {
  return bytes_of(std::span(&value, 1));
}

/// Removes bytes from the front.
inline std::string_view take_bytes(std::string_view& bytes, std::size_t count) {
  if (bytes.size() < count) throw InputError("a record is cut short");
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}
template <class T>
T take(std::string_view& bytes) {
  T value;
  const std::string_view own = take_bytes(bytes, sizeof value);
  std::memcpy(&value, own.data(), own.size());
  return value;
}
template <class T>
std::vector<T> take_all(std::string_view bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  for (T& value : values) value = take<T>(bytes);
  return values;
}

/// A record is a tag, a length, and that many bytes.
inline void add_record(std::string& records, std::uint64_t tag, std::string_view head,
                       std::string_view tail = {}) {
  const std::uint64_t front[] = {tag, head.size() + tail.size()};
  records.append(bytes_of_one(front)).append(head).append(tail);
}

template <class F>
void for_each_record(std::string_view records, const F& f) {
  while (!records.empty()) {
    const auto tag = take<std::uint64_t>(records);
    f(tag, take_bytes(records, take<std::uint64_t>(records)));
  }
}

/// A 64-bit hash. Checkpoints hold its values, so it must never change.
class Hash {
 public:
  Hash& add(std::uint64_t word) {
    // SplitMix64's finaliser.
    std::uint64_t x = (state_ ^ word) + 0x9E3779B97F4A7C15U;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    state_ = x ^ (x >> 31);
    return *this;
  }
  Hash& add_number(double number) { return add(std::bit_cast<std::uint64_t>(number)); }
  Hash& add_text(std::string_view text) {
    add(text.size());
    while (text.size() >= sizeof state_) add(take<std::uint64_t>(text));
    for (const char c : text) add(static_cast<unsigned char>(c));
    return *this;
  }
  template <class T>
  Hash& add_all(const std::vector<T>& values) {
    return add_text(bytes_of<T>(values));
  }

  [[nodiscard]] std::uint64_t value() const { return state_; }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace cuelbo::detail
