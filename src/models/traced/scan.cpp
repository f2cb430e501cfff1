
#include "base/require.hpp"
#include "models/traced/law.hpp"

namespace cuelbo::traced {

using namespace detail;

std::vector<Value> scan(const std::vector<Value>& start, std::size_t steps, const Step& step) {
  constexpr std::size_t kMostStates = 256;
  require_between<std::size_t>("the size of a scan's state", start.size(), 1, kMostStates);
  require_between<std::size_t>("the steps of a scan", steps, 1,
                               to_size(kMostRows) / start.size() - 1);
  const auto length = static_cast<Index>(steps);
  const auto identity = std::make_shared<char>();
  Node node{Node::Kind::scan, size_of(start) * (length + 1)};
  std::vector<Value> state;
  for (const Value& own : start) {
    if (own.size() > 1 || own.node()->within) {
      throw InputError(fmt::format(
          "a scan starts from single numbers that no step gives, not from {}", describe(own)));
    }
    node.arguments.push_back(own.node());
    state.push_back(make_node(
        {.kind = Node::Kind::carried, .size = length, .within = identity, .name = "scan"}));
  }
  const std::vector<Value> next = step(state);
  if (next.size() != state.size()) {
    throw InputError(
        fmt::format("a scan's step must give as many values as it takes, {}, but gives {}",
                    state.size(), next.size()));
  }
  for (const Value& own : next) {
    if (own.node()->within && own.node()->within != identity)
      throw InputError("a scan's step cannot use another scan's state");
    if (own.size() != 1 && own.size() != steps) {
      throw InputError(fmt::format("a scan has {} steps, but {} has {} elements", steps,
                                   describe(own), own.size()));
    }
    node.arguments.push_back((own.size() == steps ? own : own + times(0, state[0])).node());
  }
  for (const Value& own : state) node.arguments.push_back(own.node());
  const Value all = make_node(std::move(node));
  for (std::size_t k = 0; k < state.size(); ++k) state[k] = slice(all, k * (steps + 1), steps);
  return state;
}

}  // namespace cuelbo::traced
