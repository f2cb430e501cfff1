#include "formula/group_design.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace cuelbo::detail {
namespace {

/// Each row's level of each factor.
std::vector<std::vector<std::uint32_t>> combine_levels(std::span<const Predictor> factors,
                                                       const TableData& table, const Rows& rows) {
  std::vector<std::vector<std::uint32_t>> all(rows.size());
  for (const Predictor& factor : factors) {
    for (std::size_t i = 0;
         const std::uint32_t code : factor.codes(table, rows, /*allows_new=*/true))
      all[i++].push_back(code);
  }
  return all;
}

}  // namespace

std::size_t GroupDesign::size() const {
  return is_smooth() ? 1 : factors.size() == 1 ? factors[0].levels.size() : combinations.size();
}

std::string GroupDesign::label() const {
  std::vector<std::string> parts;
  for (const Predictor& own : is_smooth() ? effects.predictors : factors)
    parts.push_back(label_of(own.expression));
  return fmt::format("{}", fmt::join(parts, ":"));
}

std::string GroupDesign::level(std::size_t group) const {
  std::vector<std::string_view> parts(factors.size());
  for (std::size_t f = 0; f < factors.size(); ++f)
    parts[f] = factors[f].levels[combinations.empty() ? group : combinations[group][f]];
  return fmt::format("{}", fmt::join(parts, ":"));
}

std::vector<std::uint32_t> GroupDesign::codes(const TableData& table, const Rows& rows) const {
  if (factors.size() == 1) return factors[0].codes(table, rows, /*allows_new=*/true);
  std::vector<std::uint32_t> all(rows.size());
  if (is_smooth()) return all;
  std::ranges::transform(combine_levels(factors, table, rows), all.begin(), [&](const auto& own) {
    const auto found = std::ranges::lower_bound(combinations, own);
    return found != combinations.end() && *found == own
               ? static_cast<std::uint32_t>(found - combinations.begin())
               : Factor::kMissing;
  });
  return all;
}

std::vector<std::vector<std::uint32_t>> combinations_in_rows(std::span<const Predictor> factors,
                                                             const TableData& table,
                                                             const Rows& rows) {
  const auto all = combine_levels(factors, table, rows);
  const std::set distinct(all.begin(), all.end());
  return {distinct.begin(), distinct.end()};
}

}  // namespace cuelbo::detail
