#include "core/findings.hpp"

#include <fmt/args.h>
#include <fmt/format.h>

#include <algorithm>

namespace cuelbo::detail {
namespace {

std::string word_doubt(const Doubt& doubt, const std::vector<Fact>& facts) {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const Fact& fact : facts)
    std::visit([&](const auto& own) { arguments.push_back(fmt::arg(fact.name, own)); }, fact.value);
  std::string text = fmt::vformat(doubt.message, arguments);
  text += doubt.effect == Effect::bound_only ? ", so the log evidence shown is only a lower bound."
                                             : ".";
  return doubt.advice == nullptr ? text : fmt::format("{} {}.", text, doubt.advice);
}

}  // namespace

void Findings::add(const Doubt& doubt, std::vector<Fact> facts) {
  raised_.push_back({.doubt = &doubt, .facts = std::move(facts)});
}

void Findings::add(const Findings& more) {
  raised_.insert(raised_.end(), more.raised_.begin(), more.raised_.end());
}

void Findings::add(const Findings& more, const std::string& subject) {
  for (const Raised& own : more.raised_) raised_.emplace_back(own).subject = subject;
}

bool Findings::has(Effect effect) const {
  return std::ranges::any_of(raised_,
                             [effect](const Raised& own) { return own.doubt->effect == effect; });
}

bool Findings::has(const Doubt& doubt) const {
  return std::ranges::count(raised_, &doubt, &Raised::doubt) > 0;
}

Verdict Findings::judge() const {
  const bool all = has(Effect::every_figure);
  Verdict verdict{.elbo = !all && !has(Effect::elbo),
                  .other_bounds = !all,
                  .evidence = !all && !has(Effect::evidence) && !has(Effect::bound_only),
                  .bound_only = has(Effect::bound_only)};
  for (const Raised& own : raised_) {
    verdict.warnings.push_back((own.subject.empty() ? "" : own.subject + ": ") +
                               word_doubt(*own.doubt, own.facts));
    verdict.findings.push_back({.code = own.doubt->code, .message = verdict.warnings.back()});
  }
  return verdict;
}

}  // namespace cuelbo::detail
