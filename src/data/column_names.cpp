#include "data/column_names.hpp"

#include <iterator>

#include "base/text.hpp"

namespace cuelbo::detail {

void ColumnNames::add(const std::string& name) {
  const std::size_t position = folded_.size();
  exact_.emplace(name, position);
  folded_.emplace(fold_case(name), position);
}

std::optional<std::size_t> ColumnNames::find(std::string_view name) const {
  if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
  const auto [first, last] = folded_.equal_range(fold_case(name));
  if (first == last || std::next(first) != last) return std::nullopt;
  return first->second;
}

}  // namespace cuelbo::detail
