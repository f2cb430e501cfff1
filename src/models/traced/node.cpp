#include "models/traced/node.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <unordered_set>

#include "base/text.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

using Kind = Node::Kind;

template <int... Ops>
constexpr auto scalar_functions(std::integer_sequence<int, Ops...> /*ops*/) {
  return std::array{+[](double a, double b, double c) {
    return kernels::apply<static_cast<Op>(Ops)>(a, b, c).value;
  }...};
}

/// Element i of an operation on data.
double fold(const Node& node, Index i) {
  static constexpr auto kFunctions =
      scalar_functions(std::make_integer_sequence<int, kernels::kOpCount>());
  kernels::Array<double, kernels::kMostArguments> x{};
  for (Index j = 0; const NodePointer& argument : node.arguments) x[j++] = argument->at(i);
  if (node.op < Op::term) return kFunctions[static_cast<std::size_t>(node.op)](x[0], x[1], x[2]);
  double value = 0;
  node.kernel.visit([&]<class K>(K /*chosen*/) {
    value = node.op == Op::term ? kernels::apply_kernel<Op::term, K>(x).value
                                : kernels::apply_kernel<Op::normaliser, K>(x).value;
  });
  return value;
}

bool equals(const Value& value, double number) {
  return value.node()->is_data() && value.size() == 1 && value.node()->at(0) == number;
}

/// A cheaper form, or one that keeps more digits.
std::optional<Value> simplify(Op op, const std::vector<Value>& x) {
  const Node& first = *x[0].node();
  const auto inner = [&] { return Value(first.arguments[0]); };
  if ((op == Op::add || op == Op::subtract) && equals(x[1], 0)) return x[0];
  if ((op == Op::multiply || op == Op::divide) && equals(x[1], 1)) return x[0];
  if ((op == Op::add && equals(x[0], 0)) || (op == Op::multiply && equals(x[0], 1))) return x[1];
  if (op == Op::divide && x[1].size() == 1 && x[0].size() > 1) return x[0] * (1 / x[1]);
  if ((op == Op::negate && first.is(Op::negate)) || (op == Op::log && first.is(Op::exp)))
    return inner();
  if (op == Op::log && first.is(Op::sigmoid)) return -softplus(-inner());
  const auto gathers = [](const Node& node, Op of) {
    return node.kind == Kind::gather && node.arguments[0]->is(of);
  };
  if (op == Op::log && (gathers(first, Op::exp) || gathers(first, Op::sigmoid)))
    return gather(log(inner()), first.indices);
  if (op != Op::log1p || !first.is(Op::negate)) return std::nullopt;
  const Node& negated = *first.arguments[0];
  if (negated.is(Op::sigmoid)) return -softplus(Value(negated.arguments[0]));
  if (gathers(negated, Op::sigmoid))
    return gather(log1p(-Value(negated.arguments[0])), negated.indices);
  return std::nullopt;
}

}  // namespace

Value make_node(Node node) {
  if (node.size < 1 || node.size > kMostElements) {
    throw InputError(
        fmt::format("a value has from 1 to {} elements, not {}", kMostElements, node.size));
  }
  Index name_size = 0;
  for (const NodePointer& argument : node.arguments) {
    node.depth = std::max(node.depth, argument->depth + 1);
    if (argument->within && node.kind != Kind::scan) {
      if (node.kind != Kind::compute || (node.within && node.within != argument->within)) {
        throw InputError(
            "a scan's step works element by element, so its state cannot be indexed, "
            "summed, joined, or mixed with another scan's");
      }
      node.within = argument->within;
    }
    if (node.kind == Kind::compute && argument->size == node.size)
      node.cost = std::min(node.cost + argument->cost + 1, 1 << 20);
    if (!node.named && !argument->name.empty() && argument->size > name_size) {
      node.name = argument->name;
      name_size = argument->size;
    }
  }
  if (node.depth > kMostDepth) {
    throw InputError(
        fmt::format("an expression in {} is more than {} operations deep; use vectors and sum "
                    "instead of a loop over rows",
                    in_quotes(node.name), kMostDepth));
  }
  if (node.is_data()) {
    node.arguments.clear();
    node.depth = 0;
  }
  return Value(std::make_shared<const Node>(std::move(node)));
}

std::string describe(const Value& value) {
  const Node& node = *value.node();
  if (node.named) return in_quotes(node.name);
  if (!node.name.empty()) return "an expression in " + in_quotes(node.name);
  return node.size == 1 ? fmt::format("{}", node.at(0)) : "a list of numbers";
}

std::string describe(const Value& value, Index element) {
  return value.size() == 1 ? describe(value)
                           : fmt::format("{}, row {},", describe(value), element + 1);
}

Index common_size(const std::vector<Value>& values, std::string_view what) {
  const Value& longest = *std::ranges::max_element(values, {}, &Value::size);
  for (const Value& value : values) {
    if (value.size() == 1 || value.size() == longest.size()) continue;
    throw InputError(fmt::format("the shapes in {} do not match: {} has {} elements, but {} has {}",
                                 what, describe(longest), longest.size(), describe(value),
                                 value.size()));
  }
  return size_of(longest);
}

Value compute(Op op, const std::vector<Value>& arguments, kernels::AnyKernel kernel) {
  static constexpr std::array kNames{"a sum",     "a difference", "a product",    "a quotient",
                                     "a product", "a quotient",   "a comparison", "a choice"};
  const auto number = static_cast<std::size_t>(op);
  Node node{Kind::compute,
            common_size(arguments, kNames[std::min(number, kNames.size() - 1)]),
            {},
            op,
            kernel};
  for (const Value& argument : arguments) node.arguments.push_back(argument.node());
  if (std::ranges::all_of(node.arguments, [](const NodePointer& a) { return a->is_data(); })) {
    node.kind = Kind::data;
    node.numbers.reserve(to_size(node.size));
    for (Index i = 0; i < node.size; ++i) node.numbers.push_back(fold(node, i));
  } else if (const std::optional<Value> simpler = simplify(op, arguments)) {
    return *simpler;
  }
  if (op == Op::exp || op == Op::sigmoid || op == Op::softplus) node.low = 0;
  if (op == Op::sigmoid) node.high = 1;
  return make_node(std::move(node));
}

Value gather(const Value& from, std::vector<std::int32_t> indices) {
  const Node& source = *from.node();
  if (source.kind == Kind::gather) {
    for (std::int32_t& index : indices) index = source.indices[to_size(index)];
    return gather(Value(source.arguments[0]), std::move(indices));
  }
  Node node{source.is_data() ? Kind::data : Kind::gather, size_of(indices), {from.node()}};
  if (source.is_data()) {
    for (const std::int32_t index : indices) node.numbers.push_back(source.at(index));
  } else {
    node.indices = std::move(indices);
  }
  node.low = source.low;
  node.high = source.high;
  return make_node(std::move(node));
}

Value slice(const Value& x, std::size_t first, std::size_t count) {
  std::vector<std::int32_t> places(count);
  std::iota(places.begin(), places.end(), static_cast<std::int32_t>(first));
  return count == x.size() ? x : gather(x, std::move(places));
}

Value reduce(Kind kind, const Value& x) {
  const Node& source = *x.node();
  if (source.size == 1) return x;
  Node node{source.is_data() ? Kind::data : kind, 1, {x.node()}};
  if (source.is_data()) {
    node.numbers = {kind == Kind::max ? std::ranges::max(source.numbers)
                                      : static_cast<double>(std::accumulate(
                                            source.numbers.begin(), source.numbers.end(), 0.0L))};
  }
  return make_node(std::move(node));
}

std::vector<const Node*> collect(const std::vector<const Node*>& tops,
                                 const std::function<bool(const Node&)>& stops) {
  std::vector<const Node*> found;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](const Node* node) {
    if (seen.insert(node).second) found.push_back(node);
  };
  std::ranges::for_each(tops, visit);
  for (std::size_t next = 0; next < found.size(); ++next) {
    if (stops && stops(*found[next])) continue;
    for (const NodePointer& argument : found[next]->arguments) visit(argument.get());
  }
  std::ranges::stable_sort(found, {}, &Node::depth);
  return found;
}

}  // namespace cuelbo::detail
