#include "models/traced/storage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

using Kind = Node::Kind;

/// A long, cheap vector that several loops use is computed in each.
constexpr Index kShortVector = 256;
constexpr int kCheapCost = 200;

/// The loop that computes a node.
struct Home {
  static constexpr int kNone = -1;
  static constexpr int kSeveral = -2;

  int loop = kNone;
  bool keep = false;

  void use_in(int user) { loop = loop == kNone || loop == user ? user : kSeveral; }
};

/// Whether a node is arithmetic, rather than a read of something that is already in memory.
bool takes_work(const Node& node) { return !node.arguments.empty() && node.kind != Kind::gather; }

bool is_worth_keeping(const Node& node, const Home& home) {
  if (node.kind == Kind::join || node.kind == Kind::sum || node.kind == Kind::max) return true;
  return takes_work(node) && !node.within && home.loop == Home::kSeveral &&
         (node.size <= kShortVector || node.cost > kCheapCost);
}

}  // namespace

Storage::Storage(const std::vector<const Node*>& terms, const Node* output, Index unknowns,
                 Index inputs)
    : rows_(inputs) {
  std::unordered_map<const Node*, Home> homes;
  int loops = 0;
  std::vector<const Node*> tops = terms;
  for (const Node* term : terms) homes[term].use_in(loops++);
  if (output != nullptr) {
    tops.push_back(output);
    homes[output].keep = true;
  }

  const std::vector<const Node*> nodes = collect(tops);
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const Node& node = *nodes[i];
    Home& home = homes[&node];
    home.keep = home.keep || is_worth_keeping(node, home);
    const int loop = home.keep ? loops++ : home.loop;
    for (std::size_t place = 0; const NodePointer& argument : node.arguments) {
      Home& own = homes[argument.get()];
      const bool is_start = node.kind == Kind::scan && place++ < node.third(0).size();
      own.use_in(node.kind == Kind::join || is_start ? loops++ : loop);
      const bool read_anywhere = node.kind == Kind::gather || node.kind == Kind::product;
      const bool broadcast = node.kind == Kind::compute && argument->size < node.size;
      own.keep = own.keep || read_anywhere || (broadcast && takes_work(*argument));
    }
  }
  for (const Node* node : nodes) place(*node, homes[node].keep, unknowns);
  if (rows_ > kMostRows) {
    throw InputError(
        fmt::format("this model must keep {} numbers for each draw, but the limit is {}; index, "
                    "join or multiply shorter vectors",
                    rows_, kMostRows));
  }
}

void Storage::place(const Node& node, bool keep, Index unknowns) {
  if (node.kind == Kind::unknown || node.kind == Kind::tuned) {
    first_rows_[&node] = node.first + (node.kind == Kind::tuned ? unknowns : 0);
  } else if (keep) {
    first_rows_[&node] = rows_;
    rows_ += node.size;
    kept_.push_back(&node);
  }
  for (std::size_t k = 0; node.kind == Kind::scan && k < node.third(2).size(); ++k) {
    const Node& state = *node.third(2)[k];
    first_rows_[&state] = first_row(node) + static_cast<Index>(k) * (state.size + 1);
  }
  const auto add = [&](auto& pool, const auto& own) {
    if (own.empty()) return;
    offsets_[&node] = size_of(pool);
    pool.insert(pool.end(), own.begin(), own.end());
  };
  add(constants.data, node.numbers);
  add(constants.indices, node.indices);
}

}  // namespace cuelbo::detail
