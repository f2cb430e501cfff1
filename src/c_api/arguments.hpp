// Checks what C passes in, and hands results back.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "c_api/boundary.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::c_api {

template <class T>
T* non_null(T* pointer, std::string_view what) {
  if (pointer == nullptr) throw InputError(fmt::format("{} is null", what));
  return pointer;
}

/// The length of a rows x columns array. A negative count from C arrives as a huge one.
inline std::size_t length(std::size_t rows, std::size_t columns, std::string_view what) {
  constexpr std::size_t kMost = std::numeric_limits<std::ptrdiff_t>::max() / sizeof(double);
  if (columns != 0 && rows > kMost / columns) {
    throw InputError(fmt::format("{} cannot have {} x {} elements", what, rows, columns));
  }
  return rows * columns;
}

/// An empty array may be null.
template <class T>
std::span<T> array(T* data, std::size_t rows, std::size_t columns, std::string_view what) {
  const std::size_t count = length(rows, columns, what);
  return {count == 0 ? data : non_null(data, what), count};
}

template <class T>
std::span<T> array(T* data, std::size_t count, std::string_view what) {
  return array(data, count, 1, what);
}

inline std::vector<double> copy_numbers(const double* data, std::size_t count,
                                        std::string_view what) {
  const auto values = array(data, count, what);
  return {values.begin(), values.end()};
}

inline std::vector<std::string> copy_texts(const char* const* data, std::size_t count,
                                           std::string_view what) {
  std::vector<std::string> texts;
  for (const char* text : array(data, count, what)) {
    texts.emplace_back(non_null(text, fmt::format("{}[{}]", what, texts.size())));
  }
  return texts;
}

inline void require_capacity(std::size_t capacity, std::size_t needed, std::string_view what) {
  if (capacity >= needed) return;
  throw InputError(fmt::format("{} has room for {} numbers, but needs {}", what, capacity, needed));
}

inline void copy_out(std::span<const double> values, double* out, std::size_t capacity,
                     std::string_view what) {
  require_capacity(capacity, values.size(), what);
  std::ranges::copy(values, array(out, values.size(), what).begin());
}

inline void require_index(std::size_t index, std::size_t count, std::string_view what) {
  if (index < count) return;
  throw InputError(fmt::format("index {} is out of range: '{}' has {} elements, counted from 0",
                               index, what, count));
}

/// Stores a new handle for what `make` returns, or null if it throws.
template <class Handle, class Make>
cuelbo_status create(const char* function, Handle** handle, const Make& make) {
  return guard(function, [&] {
    *non_null(handle, "the address for the new handle") = nullptr;
    *handle = new Handle(make());
  });
}

}  // namespace cuelbo::c_api
