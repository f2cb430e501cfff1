#include "formula/given_priors.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "formula/expression.hpp"

namespace cuelbo::detail {
namespace {

std::string bare_name(std::string_view name) {
  std::string bare(name);
  if (const std::size_t at = bare.find("(Intercept)"); at != std::string::npos)
    bare.replace(at, std::string_view("(Intercept)").size(), "Intercept");
  std::erase_if(bare, [](char c) { return c == ' ' || c == '`'; });
  return bare;
}

[[noreturn]] void refuse_support(const NamedPrior& given, Interval wanted) {
  const std::string_view example = wanted == kAnyNumber   ? "normal or student_t"
                                   : wanted == kAboveZero ? "half_normal, gamma or log_normal"
                                   : wanted.low < 0       ? "lkj"
                                                          : "beta";
  throw InputError(fmt::format(
      "the prior of {} has the wrong support: the parameter takes values {}, and {} is for values "
      "{}; use one such as {}",
      in_quotes(given.name), wanted.describe(), given.prior.code, given.prior.support.describe(),
      example));
}

}  // namespace

bool NamedPrior::names(std::string_view parameter) const {
  return bare_name(name) == bare_name(parameter);
}

std::string write_priors(std::span<const NamedPrior> priors) {
  std::vector<std::string> entries;
  for (const NamedPrior& given : priors) {
    entries.push_back(label_of({.kind = Expression::Kind::column, .name = given.name}) + "=" +
                      given.prior.code);
  }
  return fmt::format("priors=c({})", fmt::join(entries, ", "));
}

const NamedPrior* GivenPriors::find(std::string_view parameter) {
  if (given_.empty()) return nullptr;
  asked_.emplace_back(parameter);
  const auto found = std::ranges::find_if(
      given_, [parameter](const NamedPrior& given) { return given.names(parameter); });
  if (found == given_.end()) return nullptr;
  std::string& taker = taken_[static_cast<std::size_t>(found - given_.begin())];
  if (!taker.empty()) {
    throw InputError(
        fmt::format("the prior of {} would fit two parameters, {} and {}; rename the column",
                    in_quotes(found->name), in_quotes(taker), in_quotes(parameter)));
  }
  taker = parameter;
  return &*found;
}

std::optional<Prior> GivenPriors::take(std::string_view parameter, Interval support) {
  const NamedPrior* given = find(parameter);
  if (given == nullptr) return {};
  if (given->prior.support != support) refuse_support(*given, support);
  return given->prior;
}

std::optional<Prior> GivenPriors::take_within(std::string_view parameter, Interval range) {
  const NamedPrior* given = find(parameter);
  if (given == nullptr) return {};
  const Interval& own = given->prior.support;
  if (own.low < range.low || own.high > range.high) refuse_support(*given, range);
  return given->prior;
}

void GivenPriors::refuse_unknown() const {
  for (std::size_t i = 0; i < given_.size(); ++i) {
    if (!taken_[i].empty()) continue;
    const std::vector<std::string_view> choices(asked_.begin(), asked_.end());
    throw InputError(fmt::format("priors names {}, which is not an unknown of the model{}",
                                 in_quotes(given_[i].name),
                                 choices.empty() ? "" : suggest(given_[i].name, choices)));
  }
}

}  // namespace cuelbo::detail
