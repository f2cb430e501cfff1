#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace cuelbo::detail {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Whether `c` is a byte of a UTF-8 character other than its first.
constexpr bool is_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; }

inline std::size_t count_lines(std::string_view text) {
  std::size_t lines = 0;
  for (std::size_t at = 0; (at = text.find('\n', at)) != std::string_view::npos; ++at) ++lines;
  return lines;
}

/// Without white space, no-break spaces included, at either end.
std::string_view trim(std::string_view text);

std::string lower_ascii(std::string_view text);

/// The user's text as a message shows it: in quotes, on one line, and cut short if it is long.
std::string in_quotes(std::string_view text);

/// Ends a message about an unknown name: "; did you mean 'x'?" if a choice is close to `given`,
/// and otherwise a list of the first few.
std::string suggest(std::string_view given, std::span<const std::string_view> choices);

}  // namespace cuelbo::detail
