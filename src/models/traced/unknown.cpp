#include "models/traced/unknown.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "cuelbo/error.hpp"
#include "models/traced/matrices.hpp"

namespace cuelbo::detail {
namespace {

/// The first element, then steps that are the exponentials of the rest.
Unknown make_ordered(const Value& free) {
  std::vector<double> positions(free.size());
  std::iota(positions.begin(), positions.end(), 0);
  const Value position = traced::data("", positions);
  std::vector<Value> triangle;
  triangle.reserve(positions.size());
  for (const double column : positions) triangle.push_back(position >= column);
  return {Unknown::Kind::ordered, free, product(triangle, where(position, exp(free), free)),
          where(position, free, 0)};
}

Unknown transform(Unknown::Kind kind, const Value& free, double low, double high) {
  switch (kind) {
    case Unknown::Kind::positive:
      return {kind, free, exp(free), free};
    case Unknown::Kind::interval:
      return {kind, free, low + (high - low) * inv_logit(free),
              free - 2 * softplus(free) + std::log(high - low)};
    case Unknown::Kind::simplex: {
      // The logarithms of each element's ratio to the last.
      const Value ratios = traced::join({free, 0});
      const Value logs = ratios - log_sum_exp(ratios);
      return {kind, free, exp(logs), logs};
    }
    case Unknown::Kind::ordered:
      return make_ordered(free);
    case Unknown::Kind::correlation_root:
      return make_correlation_root(free);
    case Unknown::Kind::real:
      break;
  }
  return {kind, free, free, 0};
}

}  // namespace

Unknown constrain(Unknown::Kind kind, const Value& free, double low, double high) {
  Unknown unknown = transform(kind, free, low, high);
  if (kind == Unknown::Kind::real) return unknown;
  Node node = *unknown.value.node();
  node.name = free.node()->name;
  node.named = true;
  if (kind != Unknown::Kind::positive && kind != Unknown::Kind::ordered) {
    node.low = low;
    node.high = high;
  }
  unknown.value = Value(std::make_shared<const Node>(std::move(node)));
  return unknown;
}

void require_same_range(const Unknown& unknown, const Law& prior, bool whole) {
  const auto is_at = [](const Value& end, double expected) {
    const Node& node = *end.node();
    // An end that is itself unknown must not be able to pass beyond the range.
    if (!node.is_data()) return std::isinf(expected);
    return std::ranges::all_of(node.numbers, [&](double x) { return x == expected; });
  };
  const Node& node = *unknown.value.node();
  const bool simplex = unknown.kind == Unknown::Kind::simplex;
  const bool root = unknown.kind == Unknown::Kind::correlation_root;
  if (simplex == (prior.support.kind == Support::Kind::simplex) &&
      root == (prior.support.kind == Support::Kind::correlation_root) &&
      (whole || !(simplex || root)) && is_at(prior.support.low, node.low) &&
      is_at(prior.support.high, node.high)) {
    return;
  }
  throw InputError(fmt::format(
      "{} {}, which is not the support of its prior {}, so the evidence would be wrong. Change one "
      "to match the other, "
      "or give prior() a log density that you have normalised",
      describe(unknown.value),
      simplex ? "is a simplex"
      : root  ? "is the root of a correlation matrix"
              : fmt::format("ranges from {} to {}", node.low, node.high),
      prior.text));
}

}  // namespace cuelbo::detail
