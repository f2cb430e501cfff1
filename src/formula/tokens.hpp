#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cuelbo::detail {

struct Token {
  enum class Kind : std::uint8_t { name, number, string, symbol, end };

  Kind kind = Kind::end;
  std::string text;  ///< Without quotes or backticks.
  double value = 0;
  std::size_t offset = 0;
};

/// Splits a model call into tokens, of which the last is Kind::end.
std::vector<Token> tokenize(std::string_view call);

/// Whether R would write this name without backticks.
bool is_plain_name(std::string_view name);

/// Throws an InputError that shows the call with a mark under byte `offset`.
[[noreturn]] void fail_at(std::string_view call, std::size_t offset, std::string_view problem);

}  // namespace cuelbo::detail
