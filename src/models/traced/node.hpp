// The graph that a traced model's expressions record. Nodes are immutable, and anything that
// depends on data alone is worked out at once, in double.
#pragma once

#include <string>
#include <vector>

#include "cuelbo/traced.hpp"
#include "runtime/workspace.hpp"
#include "traced/operations.hpp"

namespace cuelbo::detail {

using kernels::Op;
using traced::Value;
using NodePointer = std::shared_ptr<const Node>;

/// Nodes free each other recursively, so the length of a chain is limited.
inline constexpr int kMostDepth = 10'000;
inline constexpr std::size_t kMostNodes = 100'000;
inline constexpr Index kMostRows = Index{1} << 22;
inline constexpr Index kMostElements = Index{1} << 30;

struct Node {
  /// A scan's arguments are its starts, its next states, and the `carried` states that those are
  /// made from. Its elements are each state's start and then its value after each step.
  enum class Kind : std::uint8_t {
    data,
    unknown,
    tuned,
    compute,
    gather,
    product,
    join,
    sum,
    max,
    carried,
    scan
  };

  Kind kind = Kind::data;
  Index size = 1;
  std::vector<NodePointer> arguments{};
  Op op = Op::add;
  kernels::AnyKernel kernel{};    ///< For the operations that belong to one.
  std::vector<double> numbers{};  ///< The data, or a product's matrix, row after row.
  std::vector<std::int32_t> indices{};
  Index first = 0;                       ///< Its place among the unknowns, or the tuned parameters,
  std::shared_ptr<const void> owner{};   ///< of this model.
  std::shared_ptr<const void> within{};  ///< The scan whose step it is part of.

  /// Its own name if `named`, and otherwise one that it is made from.
  std::string name{};
  bool named = false;
  /// Bounds that its elements are known to keep.
  double low = -kernels::kInfinity;
  double high = kernels::kInfinity;
  int depth = 0;
  int cost = 0;  ///< About how many operations it takes to compute an element afresh.

  [[nodiscard]] bool is(Op operation) const { return kind == Kind::compute && op == operation; }
  [[nodiscard]] bool is_data() const { return kind == Kind::data; }
  /// An element of data, where a single number goes with any position.
  [[nodiscard]] double at(Index i) const { return numbers[size == 1 ? 0 : to_size(i)]; }
  /// Of a scan: its starts, next states or carried states, for 0, 1 or 2.
  [[nodiscard]] std::span<const NodePointer> third(std::size_t which) const {
    return std::span(arguments).subspan(which * arguments.size() / 3, arguments.size() / 3);
  }
};

/// Fills in what follows from the arguments.
Value make_node(Node node);

/// For messages: "'y'", "3.5" or "an expression in 'y'".
std::string describe(const Value& value);
/// With the row, unless it is a single number.
std::string describe(const Value& value, Index element);

/// The size that values have together. `what` names their use, if they do not fit.
Index common_size(const std::vector<Value>& values, std::string_view what);

Value compute(Op op, const std::vector<Value>& arguments, kernels::AnyKernel kernel = {});
Value gather(const Value& from, std::vector<std::int32_t> indices);
Value slice(const Value& x, std::size_t first, std::size_t count);
/// A sum, or a maximum that has no gradient.
Value reduce(Node::Kind kind, const Value& x);

/// Every node that these depend on, themselves included, with arguments before their users. It does
/// not go on below a node for which `stops` holds.
std::vector<const Node*> collect(const std::vector<const Node*>& tops,
                                 const std::function<bool(const Node&)>& stops = {});

}  // namespace cuelbo::detail
