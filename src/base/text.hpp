#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace cuelbo::detail {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

constexpr bool is_ascii_letter(char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; }

/// Whether `c` is a byte of a UTF-8 character other than its first.
constexpr bool is_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; }

inline std::size_t count_lines(std::string_view text) {
  // Blocks of a fixed length are counted with SIMD instructions, however short the lines are.
  constexpr std::size_t kBlock = 128;
  std::size_t lines = 0;
  for (; text.size() >= kBlock; text.remove_prefix(kBlock)) {
    unsigned char own = 0;
    for (std::size_t i = 0; i < kBlock; ++i) own += text[i] == '\n' ? 1 : 0;
    lines += own;
  }
  return lines + static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

/// Without white space, no-break spaces included, at either end.
std::string_view trim(std::string_view text);

std::string lower_ascii(std::string_view text);

/// UTF-8 text with the letters of every alphabet in lower case.
std::string fold_case(std::string_view text);

/// The user's text as a message shows it: in quotes, on one line, and cut short if it is long.
std::string in_quotes(std::string_view text);

/// Ends a message about an unknown name: "; did you mean 'x'?" if a choice is close to `given`,
/// and otherwise a list of the first few.
std::string suggest(std::string_view given, std::span<const std::string_view> choices);

}  // namespace cuelbo::detail
