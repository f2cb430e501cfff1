#include "formula/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <system_error>
#include <utility>

#include "base/text.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::string_view kSymbols = "+-*/:^(),=~|";
constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kBacktickHint =
    "put a column name that is not a plain word in `backticks`";
constexpr auto kReservedWords =
    std::to_array<std::string_view>({"if", "else", "repeat", "while", "function", "for", "in",
                                     "next", "break", "TRUE", "FALSE", "NULL", "Inf", "NaN", "NA"});

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '.' || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80U;
}

bool starts_with_number(std::string_view text) {
  return is_digit(text[0]) || (text.size() > 1 && text[0] == '.' && is_digit(text[1]));
}

std::size_t count_characters(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, is_continuation));
}

// Each of these reads the token that starts at `next`, and moves `next` past it.

Token read_number(std::string_view call, std::size_t& next) {
  Token token{.kind = Token::Kind::number, .text = {}, .offset = next};
  const auto [stop, error] =
      std::from_chars(call.data() + next, call.data() + call.size(), token.value);
  next = static_cast<std::size_t>(stop - call.data());
  if (error != std::errc()) fail_at(call, token.offset, "this number is out of range");
  if (next < call.size() && is_name_character(call[next])) {
    fail_at(call, token.offset, fmt::format("this is not a number; {}", kBacktickHint));
  }
  token.text = call.substr(token.offset, next - token.offset);
  return token;
}

Token read_quoted(std::string_view call, std::size_t& next) {
  const char quote = call[next];
  Token token{
      .kind = quote == '`' ? Token::Kind::name : Token::Kind::string, .text = {}, .offset = next};
  for (++next; next < call.size() && call[next] != quote; ++next) {
    if (call[next] == '\\' && next + 1 < call.size()) ++next;
    token.text += call[next];
  }
  if (next++ == call.size())
    fail_at(call, token.offset, fmt::format("this {} is not closed", quote));
  if (token.text.empty()) fail_at(call, token.offset, "this name is empty");
  return token;
}

Token read_name(std::string_view call, std::size_t& next) {
  const std::size_t start = next;
  while (next < call.size() && is_name_character(call[next])) ++next;
  const std::string_view name = call.substr(start, next - start);
  return {.kind = name == "." ? Token::Kind::symbol : Token::Kind::name,
          .text = std::string(name),
          .offset = start};
}

Token read_symbol(std::string_view call, std::size_t& next) {
  const std::size_t start = next++;
  if (call[start] == '!' || call.substr(start, 2) == "==")
    fail_at(call, start,
            "formulas have no comparisons or '!'; where x is 0 or 1, its opposite is 1 - x");
  if (kSymbols.find(call[start]) == std::string_view::npos) {
    fail_at(call, start,
            fmt::format("{} is not an operator of formulas; {}", in_quotes(call.substr(start, 1)),
                        kBacktickHint));
  }
  const bool double_star = call.substr(start, 2) == "**";
  if (double_star) ++next;
  return {.kind = Token::Kind::symbol,
          .text = std::string(1, double_star ? '^' : call[start]),
          .offset = start};
}

}  // namespace

std::vector<Token> tokenize(std::string_view call) {
  std::vector<Token> tokens;
  bool in_priors = false;  // whose names may have brackets, as sd[1] has
  for (std::size_t next = call.find_first_not_of(kSpaces); next != std::string_view::npos;
       next = call.find_first_not_of(kSpaces, next)) {
    const char first = call[next];
    if (constexpr std::string_view kPackage = "splines::";
        call.substr(next).starts_with(kPackage)) {
      next += kPackage.size();
    } else if (starts_with_number(call.substr(next))) {
      tokens.push_back(read_number(call, next));
    } else if (first == '`' || first == '"' || first == '\'') {
      tokens.push_back(read_quoted(call, next));
    } else if (is_name_character(first)) {
      tokens.push_back(read_name(call, next));
    } else if (in_priors && (first == '[' || first == ']')) {
      tokens.push_back(
          {.kind = Token::Kind::symbol, .text = std::string(1, first), .offset = next++});
    } else {
      tokens.push_back(read_symbol(call, next));
    }
    in_priors = in_priors || tokens.back().text == "priors";
  }
  tokens.push_back({.kind = Token::Kind::end, .text = {}, .offset = call.size()});
  return tokens;
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name[0] != '_' && !starts_with_number(name) &&
         std::ranges::all_of(name, is_name_character) &&
         std::ranges::find(kReservedWords, name) == kReservedWords.end();
}

namespace {

/// The option whose value holds this offset, or nothing. The call may be one that does not parse.
std::string_view option_at(std::string_view call, std::size_t offset) {
  std::string_view option;
  std::size_t item = 0;
  int depth = 0;
  char quote = 0;
  for (std::size_t i = 0; i < std::min(offset, call.size()); ++i) {
    const char c = call[i];
    if (quote != 0 || c == '`' || c == '"' || c == '\'') {
      quote = quote == 0 ? c : quote == c ? '\0' : quote;
      continue;
    }
    depth += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
    if (depth == 0 || (depth == 1 && c == ',')) {
      option = {};
      item = depth == 0 ? 0 : i + 1;
    } else if (depth == 1 && c == '=' && item > 0 && option.empty()) {
      option = trim(call.substr(item, i - item));
    }
  }
  return option;
}

}  // namespace

void fail_at(std::string_view call, std::size_t offset, std::string_view problem) {
  constexpr std::size_t kContext = 45;
  std::size_t from = offset - std::min(offset, kContext);
  std::size_t to = std::min(call.size(), offset + kContext);
  while (from < offset && is_continuation(call[from])) ++from;
  while (to > offset && to < call.size() && is_continuation(call[to])) --to;

  std::string shown(call.substr(from, to - from));
  std::ranges::replace_if(shown, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  const std::string_view lead = from > 0 ? "..." : "";
  const std::string indent(lead.size() + count_characters(call.substr(from, offset - from)), ' ');
  const std::string_view option = option_at(call, offset);
  const bool named = option.empty() || problem.starts_with(option);
  throw InputError(fmt::format("position {} of the model: {}{}\n  {}{}{}\n  {}^",
                               count_characters(call.substr(0, offset)) + 1, problem,
                               named ? "" : fmt::format(" (in the option {})", in_quotes(option)),
                               lead, shown, to < call.size() ? "..." : "", indent));
}

}  // namespace cuelbo::detail
