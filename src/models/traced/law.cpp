#include "models/traced/law.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cuelbo/error.hpp"

namespace cuelbo {
namespace detail {
namespace {

struct Verdict {
  bool holds;
  const char* wanted;
};

Verdict judge(double x, Must must) {
  const bool finite = std::isfinite(x);
  switch (must) {
    case Must::be_positive:
      return {finite && x > 0, "positive and finite"};
    case Must::not_be_negative:
    case Must::be_weight:
      return {finite && x >= 0, "0 or more, and finite"};
    case Must::be_probability:
      return {x >= 0 && x <= 1, "from 0 to 1"};
    case Must::be_count:
      return {finite && x >= 0 && x == std::floor(x), "a whole number from 0"};
    case Must::be_number:
      return {!std::isnan(x), "a number"};
    case Must::be_finite:
      break;
  }
  return {finite, "finite"};
}

/// Ends of the support that are not data are left to `confine`.
void require_in_support(const Law& law, const Value& x, Index size) {
  const Support& support = law.support;
  const Node& node = *x.node();
  const auto end = [](const Value& bound, Index i, double otherwise) {
    return bound.node()->is_data() ? bound.node()->at(i) : otherwise;
  };
  const bool open = support.kind == Support::Kind::open || support.kind == Support::Kind::simplex;
  for (Index i = 0; i < size; ++i) {
    const double y = node.at(i);
    const double low = end(support.low, i, -kernels::kInfinity);
    const double high = end(support.high, i, kernels::kInfinity);
    const bool inside = open ? y > low && y < high : y >= low && y <= high;
    if (inside && std::isfinite(y) && (!support.discrete() || y == std::floor(y))) continue;
    throw InputError(
        fmt::format("{} is {}, outside the support of {}: {} {} {} {} {}", describe(x, i), y,
                    law.text, support.discrete() ? "whole numbers" : "numbers",
                    open ? "strictly between" : "from", low, open ? "and" : "to", high));
  }
  if (support.kind != Support::Kind::simplex) return;
  const double total = sum(x).node()->at(0);
  if (std::abs(total - 1) < 1e-8) return;
  throw InputError(fmt::format("{} sums to {}, outside the support of {}: it must sum to 1",
                               describe(x), total, law.text));
}

/// Minus infinity beyond each end that x is not known to respect.
Value confine(Value density, const Value& x, const Support& support) {
  const Node& node = *x.node();
  const Node& low = *support.low.node();
  const Node& high = *support.high.node();
  if (!low.is_data() || (!node.is_data() && node.low < std::ranges::max(low.numbers))) {
    density = where(x < support.low, -kernels::kInfinity, density);
  }
  if (!high.is_data() || (!node.is_data() && node.high > std::ranges::min(high.numbers))) {
    density = where(x > support.high, -kernels::kInfinity, density);
  }
  return density;
}

/// 0, or NaN where a probability or mean leaves its range: a mass's own formula may not notice.
Value guard_of(const std::vector<Argument>& arguments) {
  Value guard = 0;
  for (const auto& [name, value, must] : arguments) {
    const Node& node = *value.node();
    if (node.is_data() || (must != Must::be_probability && must != Must::not_be_negative)) continue;
    if (node.low < 0) guard = guard + 0 * sqrt(value);
    if (node.high > 1 && must == Must::be_probability) guard = guard + 0 * sqrt(1 - value);
  }
  return guard;
}

}  // namespace

traced::Distribution make_distribution(std::string_view name,
                                       const std::vector<Argument>& arguments, Support support,
                                       LawFunction log_density, Tails tails) {
  Law law{"", {}, std::move(support), std::move(log_density), std::move(tails)};
  std::vector<std::string> shown;
  for (const Argument& argument : arguments) {
    const Node& node = *argument.value.node();
    shown.push_back(node.named ? node.name
                    : node.is_data() && node.size <= 4
                        ? fmt::format("{:g}", fmt::join(node.numbers, " "))
                        : fmt::format("f({})", node.name));
    law.parameters.push_back(argument.value);
  }
  law.text = fmt::format("{}({})", name, fmt::join(shown, ", "));
  if (law.support.kind == Support::Kind::vectors) law.parameters.clear();
  if (!law.parameters.empty()) common_size(law.parameters, law.text);
  for (const Argument& argument : arguments) {
    const Node& node = *argument.value.node();
    if (!node.is_data() && argument.must == Must::be_count) {
      throw InputError(fmt::format("the {} of {} must be data", argument.name, law.text));
    }
    for (Index i = 0; node.is_data() && i < node.size; ++i) {
      const Verdict verdict = judge(node.at(i), argument.must);
      if (verdict.holds) continue;
      throw InputError(fmt::format("the {} of {} must be {}, but is {}{}", argument.name, law.text,
                                   verdict.wanted, node.at(i),
                                   node.size > 1 ? fmt::format(" in row {}", i + 1) : ""));
    }
  }
  law.log_density = [inside = std::move(law.log_density),
                     guard = guard_of(arguments)](const Value& x) { return inside(x) + guard; };
  // One vector of probabilities serves every element.
  if (law.support.kind == Support::Kind::categories) law.parameters.clear();
  return traced::Distribution(std::make_shared<const Law>(std::move(law)));
}

}  // namespace detail

traced::Value traced::Distribution::log_density(const Value& x) const {
  using namespace detail;
  std::vector<Value> all = law_->parameters;
  all.push_back(x);
  const Index size = common_size(all, fmt::format("{} for {}", law_->text, describe(x)));
  if (x.node()->is_data()) {
    require_in_support(*law_, x, size);
  } else if (law_->support.discrete()) {
    throw InputError(
        fmt::format("{} is discrete, so it is for data, not for {}", law_->text, describe(x)));
  }
  if (law_->support.is_joint()) {
    if (x.size() > 1 || law_->support.kind == Support::Kind::vectors) return law_->log_density(x);
    throw InputError(
        fmt::format("{} is for a vector, but {} is one number", law_->text, describe(x)));
  }
  if (law_->censoring && !x.node()->is_data())
    throw InputError(fmt::format("{} is for data, not for {}", law_->text, describe(x)));
  return confine(law_->log_density(x), x, law_->support);
}

}  // namespace cuelbo
