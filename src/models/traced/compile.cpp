#include "models/traced/compile.hpp"

#include "models/traced/body.hpp"

namespace cuelbo::detail {
namespace {

using Kind = Node::Kind;
using kernels::Action;
using kernels::Loop;

/// Calls f with a body, and the rows that it stands for, for each loop that defines a kept node.
template <class F>
void for_each_body(const Storage& storage, const Node& node, const F& f) {
  Index row = storage.first_row(node);
  if (node.kind == Kind::sum || node.kind == Kind::max) {
    f(Body(storage, *node.arguments[0], false), kernels::Place{row});
  } else if (node.kind != Kind::join) {
    f(Body(storage, node, true), kernels::Place{row, true});
  }
  for (std::size_t part = 0; node.kind == Kind::join && part < node.arguments.size(); ++part) {
    f(Body(storage, *node.arguments[part], false), kernels::Place{row, true});
    row += node.arguments[part]->size;
  }
}

std::vector<Loop> forward_loops(const Storage& storage) {
  std::vector<Loop> loops;
  for (const Node* node : storage.kept()) {
    for_each_body(storage, *node, [&](Body body, kernels::Place place) {
      body.send(node->kind == Kind::sum   ? Action::store_sum
                : node->kind == Kind::max ? Action::store_max
                                          : Action::store,
                place);
      loops.push_back(body.finish(false));
    });
  }
  return loops;
}

void add_backward_loops(const Storage& storage, std::vector<Loop>& loops) {
  for (std::size_t i = storage.kept().size(); i-- > 0;) {
    const Node& node = *storage.kept()[i];
    if (node.kind == Kind::max) continue;
    for_each_body(storage, node, [&](Body body, kernels::Place place) {
      body.differentiate(body.read(Action::adjoint, place));
      Loop loop = body.finish(false);
      if (!loop.body.empty()) loops.push_back(std::move(loop));
    });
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
    Body body(storage, *tops[i], false);
    body.send(Action::add_term);
    value.loops.push_back(body.finish(likelihood));
    body.differentiate(likelihood ? body.read(Action::weight) : Body::kOne);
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
