#include "data/factor_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace cuelbo::detail {

void FactorBuilder::add(std::string_view value) {
  if (value.empty()) {
    codes_.push_back(Factor::kMissing);
    return;
  }
  auto found = code_of_.find(value);
  if (found == code_of_.end()) {
    found = code_of_.emplace(value, static_cast<std::uint32_t>(code_of_.size())).first;
  }
  codes_.push_back(found->second);
}

Factor FactorBuilder::finish(const std::vector<std::string>& order) && {
  Factor factor{.codes = std::move(codes_), .levels = std::vector<std::string>(code_of_.size())};
  const std::vector<std::size_t> counts = factor.counts();
  const bool logical = std::ranges::all_of(
      code_of_, [](const auto& entry) { return truth_of(entry.first).has_value(); });

  std::vector<std::size_t> place(code_of_.size(), order.size());
  for (std::size_t i = 0; !logical && i < order.size(); ++i) {
    if (const auto found = code_of_.find(order[i]); found != code_of_.end())
      place[found->second] = i;
  }

  struct Spelling {
    std::string key;
    std::string_view text;
    std::uint32_t code;
  };
  std::vector<Spelling> spellings;
  spellings.reserve(code_of_.size());
  for (const auto& [text, code] : code_of_) {
    spellings.push_back({.key = logical ? lower_ascii(text) : text, .text = text, .code = code});
  }
  std::ranges::sort(spellings, [&](const Spelling& a, const Spelling& b) {
    if (place[a.code] != place[b.code]) return place[a.code] < place[b.code];
    if (a.key != b.key) return a.key < b.key;
    return counts[a.code] != counts[b.code] ? counts[a.code] > counts[b.code] : a.text < b.text;
  });

  factor.levels.clear();
  std::vector<std::uint32_t> new_code(spellings.size());
  for (std::size_t i = 0; i < spellings.size(); ++i) {
    if (i == 0 || spellings[i].key != spellings[i - 1].key) {
      factor.levels.emplace_back(spellings[i].text);
    }
    new_code[spellings[i].code] = static_cast<std::uint32_t>(factor.levels.size() - 1);
  }
  for (std::uint32_t& code : factor.codes) {
    if (code != Factor::kMissing) code = new_code[code];
  }
  return factor;
}

std::optional<bool> truth_of(std::string_view level) {
  const std::string word = lower_ascii(level);
  if (word == "yes" || word == "true") return true;
  if (word == "no" || word == "false") return false;
  return std::nullopt;
}

std::optional<Flaw> find_similar_levels(const Factor& factor) {
  std::unordered_map<std::string, std::uint32_t> code_of_key;
  for (std::uint32_t code = 0; code < factor.levels.size(); ++code) {
    std::string key = lower_ascii(factor.levels[code]);
    if (key.ends_with('.')) key.pop_back();
    const auto [earlier, is_new] = code_of_key.emplace(std::move(key), code);
    if (is_new) continue;

    const std::vector<std::size_t> counts = factor.counts();
    std::uint32_t rare = code;
    std::uint32_t common = earlier->second;
    if (counts[rare] > counts[common]) std::swap(rare, common);
    return Flaw{
        .row =
            static_cast<std::size_t>(std::ranges::find(factor.codes, rare) - factor.codes.begin()),
        .problem = fmt::format("{} is nearly the same as {}; spell them alike, or wrap the column "
                               "in factor() if they are different levels",
                               in_quotes(factor.levels[rare]), in_quotes(factor.levels[common]))};
  }
  return std::nullopt;
}

bool has_respelled_number(const Column& column) {
  if (!column.spelling && column.decimals.empty()) return false;
  std::unordered_map<double, std::uint32_t> first_spelling;
  for (std::size_t row = 0; row < column.size(); ++row) {
    if (std::isnan(column.numbers[row])) continue;
    const std::uint32_t own = column.spelling_code(row);
    if (first_spelling.try_emplace(column.numbers[row], own).first->second != own) return true;
  }
  return false;
}

}  // namespace cuelbo::detail
