#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <clocale>
#include <cwctype>
#include <numeric>
#include <vector>

namespace cuelbo::detail {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr std::size_t kLongestQuote = 60;
constexpr std::size_t kChoicesListed = 12;

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// Insertions, deletions, substitutions and swaps of neighbours needed to turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> previous(b.size() + 1);
  std::vector<std::size_t> current(b.size() + 1);
  std::iota(previous.begin(), previous.end(), std::size_t{0});
  for (std::size_t i = 1; i <= a.size(); ++i) {
    current[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      current[j] = std::min(
          {previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], older[j - 2] + 1);
      }
    }
    older.swap(previous);
    previous.swap(current);
  }
  return previous.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty()) {
    if (is_space(text.front())) {
      text.remove_prefix(1);
    } else if (is_space(text.back())) {
      text.remove_suffix(1);
    } else if (text.starts_with(kNoBreakSpace)) {
      text.remove_prefix(kNoBreakSpace.size());
    } else if (text.ends_with(kNoBreakSpace)) {
      text.remove_suffix(kNoBreakSpace.size());
    } else {
      break;
    }
  }
  return text;
}

std::string lower_ascii(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string fold_case(std::string_view text) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const auto is_ascii = [](char c) { return static_cast<unsigned char>(c) < 0x80U; };
  if (unicode == nullptr || std::ranges::all_of(text, is_ascii)) return lower_ascii(text);
  std::wstring wide = boost::locale::conv::utf_to_utf<wchar_t>(text.begin(), text.end());
  // Through the capital, which the two forms of sigma share.
  for (wchar_t& c : wide)
    c = static_cast<wchar_t>(towlower_l(towupper_l(static_cast<wint_t>(c), unicode), unicode));
  return boost::locale::conv::utf_to_utf<char>(wide);
}

std::string in_quotes(std::string_view text) {
  std::size_t length = std::min(text.size(), kLongestQuote);
  while (length > 0 && length < text.size() && is_continuation(text[length])) --length;
  std::string shown = "'";
  for (const char c : text.substr(0, length)) {
    const auto byte = static_cast<unsigned char>(c);
    shown += byte < ' ' ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return shown + (length < text.size() ? "...'" : "'");
}

std::string suggest(std::string_view given, std::span<const std::string_view> choices) {
  if (choices.empty()) return {};
  const std::string wanted = lower_ascii(given.substr(0, kLongestQuote));
  std::size_t least = (wanted.size() + 1) / 3 + 1;
  std::string_view closest;
  for (const std::string_view choice : choices) {
    const std::size_t distance =
        edit_distance(wanted, lower_ascii(choice.substr(0, kLongestQuote)));
    if (distance < least) {
      least = distance;
      closest = choice;
    }
  }
  if (!closest.empty()) return fmt::format("; did you mean {}?", in_quotes(closest));

  std::string list = "; choose from " + in_quotes(choices.front());
  const std::size_t listed = std::min(choices.size(), kChoicesListed);
  for (std::size_t i = 1; i < listed; ++i) list += ", " + in_quotes(choices[i]);
  if (listed < choices.size()) list += fmt::format(" and {} more", choices.size() - listed);
  return list;
}

}  // namespace cuelbo::detail
