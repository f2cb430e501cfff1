#include "formula/level_warnings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/text.hpp"
#include "data/cell.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::size_t kManyLevels = 20;
/// With this many rows to the average level, a level with a single row stands out.
constexpr std::size_t kRowsPerLevel = 5;

bool is_number(const std::string& level) { return read_cell(level).kind == Cell::Kind::number; }

}  // namespace

void warn_about_levels(const std::string& label, const Factor& factor, const Rows& rows,
                       std::vector<std::string>& warnings) {
  const std::size_t levels = factor.levels.size();
  const auto word = std::ranges::find_if_not(factor.levels, is_number);
  if (word != factor.levels.end() && std::ranges::count_if(factor.levels, is_number) > 1) {
    warnings.push_back(fmt::format(
        "{} has numbers among words such as {}, so each number gets a coefficient; write NA for "
        "missing values, or factor({}) if that is meant",
        in_quotes(label), in_quotes(*word), label));
  } else if (levels > kManyLevels && 2 * levels > rows.size()) {
    warnings.push_back(fmt::format(
        "{} is text with {} different values in {} rows, and each gets a coefficient; if it is an "
        "identifier, leave it out",
        in_quotes(label), levels, rows.size()));
  } else if (rows.size() >= kRowsPerLevel * levels) {
    const std::vector<std::size_t> counts = factor.counts();
    const auto lone =
        std::ranges::find_if(factor.codes, [&](std::uint32_t code) { return counts[code] == 1; });
    if (lone == factor.codes.end()) return;
    warnings.push_back(
        fmt::format("{}: no other row has the level {}; check its spelling",
                    rows.locate(label, static_cast<std::size_t>(lone - factor.codes.begin())),
                    in_quotes(factor.levels[*lone])));
  }
}

}  // namespace cuelbo::detail
