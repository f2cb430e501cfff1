#include "formula/group_checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

using GroupCodes = std::span<const std::uint32_t>;

template <class ValueOf>
bool is_constant_in_groups(GroupCodes codes, const ValueOf& value_of) {
  std::vector<std::optional<decltype(value_of(0))>> firsts(std::ranges::max(codes) +
                                                           std::size_t{1});
  for (std::size_t row = 0; row < codes.size(); ++row) {
    auto& first = firsts[codes[row]];
    if (first.value_or(value_of(row)) != value_of(row)) return false;
    first = value_of(row);
  }
  return true;
}

void check_effects(const GroupDesign& group, GroupCodes codes, std::span<const double> values,
                   std::vector<std::string>& warnings) {
  const std::vector<DesignColumn>& columns = group.effects.columns;
  const bool has_intercept = group.effects.has_intercept();
  const std::vector<std::uint32_t> one_group(codes.size());
  for (std::size_t j = has_intercept ? 1 : 0; j < columns.size(); ++j) {
    const auto value_of = [&](std::size_t row) { return values[row * columns.size() + j]; };
    if (is_constant_in_groups(one_group, value_of) && (has_intercept || value_of(0) == 0)) {
      throw InputError(fmt::format("{} is {} in every row used, so it has no slope to vary by {}",
                                   in_quotes(columns[j].name), value_of(0), group.label()));
    }
    if (!has_intercept || !is_constant_in_groups(codes, value_of)) continue;
    warnings.push_back(fmt::format(
        "{} never varies within a level of {}, so the data can hardly tell its slopes from the "
        "intercepts",
        columns[j].name, group.label()));
  }
}

void check_pair(const GroupDesign& first, const GroupDesign& second,
                std::vector<std::string>& warnings) {
  for (const DesignColumn& column : second.effects.columns) {
    if (std::ranges::count(first.effects.columns, column.name, &DesignColumn::name) == 0) continue;
    if (first.label() == second.label()) {
      throw InputError(fmt::format(
          "{} varies by {} in two terms, which the data cannot tell apart; give it once{}",
          in_quotes(column.name), first.label(),
          column.term < 0 ? fmt::format(", and write the other as (0 + x | {})", first.label())
                          : ""));
    }
    warnings.push_back(fmt::format(
        "{} groups the rows just as {} does, so the data cannot tell their effects apart",
        second.label(), first.label()));
    return;
  }
}

}  // namespace

bool is_nested(GroupCodes inner, GroupCodes outer) {
  return is_constant_in_groups(inner, [&](std::size_t row) { return outer[row]; });
}

void check_group_terms(const Design& design, const TableData& table, const Rows& rows,
                       std::vector<std::string>& warnings) {
  std::vector<std::vector<std::uint32_t>> all;
  for (const GroupDesign& group : design.groups) {
    const std::vector<std::uint32_t>& codes = all.emplace_back(group.codes(table, rows));
    for (std::size_t other = 0; other + 1 < all.size(); ++other) {
      if (design.groups[other].size() == group.size() && is_nested(codes, all[other]))
        check_pair(design.groups[other], group, warnings);
    }
    if (group.is_smooth()) continue;
    if (group.size() == 1) {
      warnings.push_back(fmt::format(
          "{} has only one level, so the data say nothing of how its levels vary", group.label()));
    }
    check_effects(group, codes, group.effects.encode(table, rows), warnings);
    const auto repeats_groups = [&](const std::vector<Contrast>& term) {
      const Predictor& own = design.predictors[term[0].predictor];
      return term.size() == 1 && own.levels.size() >= group.size() &&
             is_nested(own.codes(table, rows), codes);
    };
    if (group.size() > 1 && group.effects.has_intercept() &&
        std::ranges::any_of(design.terms, repeats_groups)) {
      warnings.push_back(fmt::format(
          "each level of {} has a coefficient too, so only the priors tell its effect from that",
          group.label()));
    }
  }
}

}  // namespace cuelbo::detail
