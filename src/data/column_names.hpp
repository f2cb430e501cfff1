#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace cuelbo::detail {

/// Finds a column by its name.
class ColumnNames {
 public:
  /// Names the next column.
  void add(const std::string& name);

  /// Whether a column has exactly this name.
  [[nodiscard]] bool contains(std::string_view name) const { return exact_.contains(name); }

  /// The position of the column with this name, or else of the only one that has it in another
  /// letter case.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;

 private:
  std::map<std::string, std::size_t, std::less<>> exact_;
  std::multimap<std::string, std::size_t> folded_;
};

}  // namespace cuelbo::detail
