#include "sweep/call_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cuelbo/error.hpp"
#include "formula/likelihood_traits.hpp"

namespace cuelbo::detail {
namespace {

void add_intercept(const Terms& expanded, std::vector<std::string>& terms) {
  if (!expanded.intercept || terms.empty())
    terms.insert(terms.begin(), expanded.intercept ? "1" : "0");
}

std::string write_group(const GroupTerm& group) {
  std::vector<std::string> effects = term_labels(group.effects);
  add_intercept(group.effects, effects);
  std::vector<std::string> factors(group.factors.size());
  std::ranges::transform(group.factors, factors.begin(),
                         [](const Expression& e) { return label_of(e); });
  return fmt::format("({} {} {})", fmt::join(effects, " + "), group.correlated ? "|" : "||",
                     fmt::join(factors, ":"));
}

bool is_smooth(const GroupTerm& group) { return group.factors.empty(); }

/// The smooth whose straight part a term is, if any.
const GroupTerm* smooth_of(const Terms& terms, const Term& term) {
  const auto found = std::ranges::find_if(terms.groups, [&](const GroupTerm& group) {
    return term.size() == 1 && is_smooth(group) &&
           label_of(group.effects.variables[0].operands[0]) == label_of(terms.variables[term[0]]);
  });
  return found == terms.groups.end() ? nullptr : &*found;
}

}  // namespace

Terms without_stray_smooths(const Terms& terms) {
  Terms kept = terms;
  kept.groups.clear();
  for (const GroupTerm& group : terms.groups) {
    if (!is_smooth(group) || std::ranges::any_of(terms.terms, [&](const Term& term) {
          return smooth_of(terms, term) == &group;
        }))
      kept.groups.push_back(group);
  }
  return kept;
}

void require_whole_smooths(const Terms& terms) {
  if (without_stray_smooths(terms).groups.size() < terms.groups.size())
    throw InputError("in a sweep, a column can have only one s(), and must keep its straight part");
}

std::vector<std::string> term_labels(const Terms& terms) {
  std::vector<std::string> labels;
  labels.reserve(terms.terms.size());
  for (const Term& term : terms.terms) {
    std::string& label = labels.emplace_back();
    for (const std::uint32_t variable : term)
      label += (label.empty() ? "" : ":") + label_of(terms.variables[variable]);
    if (const GroupTerm* smooth = smooth_of(terms, term))
      label = label_of(smooth->effects.variables[0]);
  }
  return labels;
}

std::string write_call(const ModelCall& call, const Terms& expanded,
                       std::vector<std::string> terms) {
  add_intercept(expanded, terms);
  for (const GroupTerm& group : expanded.groups) {
    if (!is_smooth(group)) terms.push_back(write_group(group));
  }
  for (const Expression& offset : expanded.offsets)
    terms.push_back("offset(" + label_of(offset) + ")");
  std::string text = fmt::format(
      "{}({} ~ {}", call.is_named_by_likelihood() ? name_of(call.likelihood) : call.grammar->name,
      call.response.makes_levels() ? label_of(call.response) : call.response_text,
      fmt::join(terms, " + "));
  if (call.trials) text += ", trials=" + label_of(*call.trials);
  if (call.weights) text += ", weights=" + label_of(*call.weights);
  if (call.censored) text += ", censored=" + label_of(*call.censored);
  if (call.zero_inflated) text += ", zero_inflated=true";
  for (const auto& [option, value] : call.settings)
    text += fmt::format(", {}={}{}", option, value.word, fmt::join(value.numbers, ""));
  if (call.prior_scale) text += fmt::format(", prior_scale={}", *call.prior_scale);
  if (!call.priors.empty()) text += ", " + write_priors(call.priors);
  if (!call.adapt_priors) text += ", adapt_priors=false";
  if (call.g_prior) text += ", prior=g";
  return text + (call.standardize ? ")" : ", standardize=false)");
}

std::string with_bare_levels(std::string call, const TableData& table) {
  constexpr std::string_view kOpening = "factor(";
  for (std::size_t at = 0; (at = call.find(kOpening, at)) != std::string::npos; ++at) {
    const std::size_t end = std::min(call.find(')', at), call.size());
    const std::string label = call.substr(at + kOpening.size(), end - at - kOpening.size());
    std::string name = label;
    std::erase(name, '`');
    const Column* column = table.find(name);
    if (column != nullptr && column->text && column->meaning().kind != TextMeaning::Kind::none)
      call.replace(at, end + 1 - at, label);
  }
  return call;
}

}  // namespace cuelbo::detail
