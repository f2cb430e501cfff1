#include "formula/response.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "base/records.hpp"
#include "base/text.hpp"
#include "data/factor_builder.hpp"
#include "formula/likelihood_traits.hpp"

namespace cuelbo::detail {
namespace {

void require_all(NamedValues column, const Rows& rows, const kernels::Support& support,
                 std::string_view rule) {
  for (std::size_t i = 0; i < column.values.size(); ++i) {
    const double y = column.values[i];
    if (support.whole ? y >= support.low && y <= support.high && y == std::floor(y)
                      : y > support.low && y < support.high)
      continue;
    rows.fail(column.name, i, fmt::format("{} is not allowed: {}", y, rule));
  }
}

/// Blames the rarest level, which is the likeliest to be a slip.
[[noreturn]] void fail_on_extra_level(std::string_view label, const Factor& factor,
                                      const Rows& rows) {
  const std::vector<std::size_t> counts = factor.counts();
  const auto first =
      std::ranges::min_element(factor.codes, {}, [&](std::uint32_t code) { return counts[code]; });
  rows.fail(label, static_cast<std::size_t>(first - factor.codes.begin()),
            fmt::format("{} is one of {} levels, but a binary response must have two",
                        in_quotes(factor.levels[*first]), factor.levels.size()));
}

}  // namespace

std::vector<double> response_values(Variable response, Likelihood likelihood, bool has_trials,
                                    const Rows& rows) {
  if (!response.factor || response.is_boolean()) return std::move(response.numbers);
  const Factor& factor = *response.factor;
  const std::string first = in_quotes(factor.levels[factor.codes[0]]);
  if (!traits_of(likelihood).support.takes_trials || has_trials) {
    rows.fail(response.label, 0,
              fmt::format("{} is text, but a {} model{} needs a numeric response", first,
                          name_of(likelihood), has_trials ? " with trials" : ""));
  }
  if (factor.levels.size() > 2) fail_on_extra_level(response.label, factor, rows);

  std::vector<double> values(factor.codes.begin(), factor.codes.end());
  if (factor.levels.size() == 1) {
    const std::optional<bool> truth = sole_truth(factor);
    if (!truth) {
      rows.fail(response.label, 0,
                first + " is the only level, so it could mean success or failure; write 0 or 1");
    }
    std::ranges::fill(values, *truth ? 1.0 : 0.0);
  }
  return values;
}

std::string success_level(const Variable& response) {
  return response.factor && response.factor->levels.size() == 2 ? response.factor->levels[1] : "";
}

void check_support(Likelihood likelihood, NamedValues response, NamedValues trials,
                   const Rows& rows) {
  const LikelihoodTraits& traits = traits_of(likelihood);
  if (trials.values.empty()) {
    return require_all(response, rows, traits.support,
                       fmt::format("a {} response is {}", traits.name, traits.support.text));
  }
  require_all(trials, rows, kernels::kCounts,
              "the number of trials is a whole number from 0 to 2^53");
  require_all(response, rows, kernels::kCounts, "the number of successes is a whole number from 0");
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (response.values[i] <= trials.values[i]) continue;
    rows.fail(response.name, i,
              fmt::format("{} successes are more than the {} trials in {}", response.values[i],
                          trials.values[i], in_quotes(trials.name)));
  }
}

std::uint64_t fingerprint(std::span<const double> response, const Rows& rows) {
  // FNV-1a over little-endian bytes.
  std::uint64_t hash = 0xCBF29CE484222325U;
  const auto absorb = [&](std::uint64_t word) {
    for (unsigned shift = 0; shift < 64; shift += 8) {
      hash = (hash ^ ((word >> shift) & 0xFFU)) * 0x100000001B3U;
    }
  };
  for (std::size_t i = 0; i < response.size(); ++i) {
    absorb(rows.kept()[i]);
    absorb(response[i] == 0 ? 0 : std::bit_cast<std::uint64_t>(response[i]));
  }
  return hash;
}

std::uint64_t fingerprint_of_marks(const std::vector<double>& weights,
                                   const std::vector<double>& censored) {
  return Hash().add_all(weights).add_all(censored).value();
}

}  // namespace cuelbo::detail
