#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "data/table_data.hpp"

namespace cuelbo::detail {

/// Turns text values into a Factor, one at a time.
class FactorBuilder {
 public:
  /// "" is a missing value.
  void add(std::string_view value);

  /// Puts the levels in this order, and any others after them in byte order. A yes/no or true/false
  /// column is the exception: letter case is ignored, the commonest spelling names each level, and
  /// the negative one comes first.
  [[nodiscard]] Factor finish(const std::vector<std::string>& order = {}) &&;

 private:
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const {
      return std::hash<std::string_view>{}(text);
    }
  };

  std::unordered_map<std::string, std::uint32_t, Hash, std::equal_to<>> code_of_;
  std::vector<std::uint32_t> codes_;
};

/// The meaning of yes, no, true or false in any letter case.
std::optional<bool> truth_of(std::string_view level);

/// That of a factor's only level.
inline std::optional<bool> sole_truth(const Factor& factor) {
  return factor.levels.size() == 1 ? truth_of(factor.levels[0]) : std::nullopt;
}

/// Finds two levels that differ only in letter case or a final full stop, and blames the rarer.
std::optional<Flaw> find_similar_levels(const Factor& factor);

/// Whether some number has two spellings, such as 1.1 and 1.10.
bool has_respelled_number(const Column& column);

}  // namespace cuelbo::detail
