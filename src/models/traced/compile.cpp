#include "models/traced/compile.hpp"

#include "models/traced/body.hpp"

namespace cuelbo::detail {
namespace {

using Kind = Node::Kind;
using kernels::Action;
using kernels::Loop;

/// A loop that defines some of a kept node's rows: those from each place on, for each of its tops.
struct Definition {
  Body body;
  std::vector<kernels::Place> places;
  bool is_serial = false;
};

std::vector<Definition> definitions_of(const Storage& storage, const Node& node) {
  Index row = storage.first_row(node);
  if (node.kind == Kind::sum || node.kind == Kind::max)
    return {{Body(storage, {node.arguments[0].get()}), {{row}}}};
  if (node.kind != Kind::join && node.kind != Kind::scan)
    return {{Body(storage, {&node}, /*defines=*/true), {{row, true}}}};
  std::vector<Definition> all;
  if (node.kind == Kind::join) {
    for (const NodePointer& part : node.arguments)
      all.push_back({Body(storage, {part.get()}), {{std::exchange(row, row + part->size), true}}});
    return all;
  }
  std::vector<const Node*> nexts;
  std::vector<kernels::Place> places;
  for (std::size_t k = 0; const NodePointer& state : node.third(2)) {
    all.push_back({Body(storage, {node.third(0)[k].get()}), {{storage.first_row(*state), true}}});
    nexts.push_back(node.third(1)[k++].get());
    places.push_back({storage.first_row(*state) + 1, true});
  }
  all.push_back({Body(storage, nexts), places, /*is_serial=*/true});
  return all;
}

std::vector<Loop> forward_loops(const Storage& storage) {
  std::vector<Loop> loops;
  for (const Node* node : storage.kept()) {
    const Action action = node->kind == Kind::sum   ? Action::store_sum
                          : node->kind == Kind::max ? Action::store_max
                                                    : Action::store;
    for (auto& [body, places, is_serial] : definitions_of(storage, *node)) {
      for (std::size_t top = 0; top < places.size(); ++top) body.send(action, places[top], top);
      loops.push_back(body.finish(false));
      if (is_serial) loops.back().order = Loop::Order::forward;
    }
  }
  return loops;
}

void add_backward_loops(const Storage& storage, std::vector<Loop>& loops) {
  for (std::size_t i = storage.kept().size(); i-- > 0;) {
    const Node& node = *storage.kept()[i];
    if (node.kind == Kind::max) continue;
    std::vector<Definition> all = definitions_of(storage, node);
    while (!all.empty()) {
      auto& [body, places, is_serial] = all.back();
      std::vector<Body::Name> adjoints(places.size());
      for (std::size_t top = 0; top < places.size(); ++top)
        adjoints[top] = body.read(Action::adjoint, places[top]);
      body.differentiate(adjoints);
      Loop loop = body.finish(false);
      if (is_serial) loop.order = Loop::Order::backward;
      if (!loop.body.empty()) loops.push_back(std::move(loop));
      all.pop_back();
    }
  }
}

/// A term is summed in any case, and in double. A kept sum would be rounded, and take two loops.
const Node* without_sum(const Value& term) {
  const Node& node = *term.node();
  return node.kind == Kind::sum ? node.arguments[0].get() : &node;
}

}  // namespace

CompiledDensity compile_density(const JointTerms& terms) {
  std::vector<const Node*> tops;
  for (const auto* list : {&terms.priors, &terms.likelihoods}) {
    for (const Value& term : *list) tops.push_back(without_sum(term));
  }
  Storage storage(tops, nullptr, terms.unknowns, terms.inputs);
  kernels::Program value{forward_loops(storage), storage.rows()};
  kernels::Program gradient{value.loops, storage.rows(), true};
  for (std::size_t i = 0; i < tops.size(); ++i) {
    const bool likelihood = i >= terms.priors.size();
    Body body(storage, {tops[i]});
    body.send(Action::add_term);
    value.loops.push_back(body.finish(likelihood));
    body.differentiate({likelihood ? body.read(Action::weight) : Body::kOne});
    gradient.loops.push_back(body.finish(likelihood));
  }
  add_backward_loops(storage, gradient.loops);
  return {std::move(storage.constants), std::move(value), std::move(gradient)};
}

CompiledOutput compile_output(const Value& output, Index unknowns, Index inputs) {
  Storage storage({}, output.node().get(), unknowns, inputs);
  kernels::Program program{forward_loops(storage), storage.rows(), false,
                           storage.first_row(*output.node()), size_of(output)};
  return {std::move(storage.constants), std::move(program)};
}

}  // namespace cuelbo::detail
