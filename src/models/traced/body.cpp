#include "models/traced/body.hpp"

#include <algorithm>
#include <boost/container/static_vector.hpp>

namespace cuelbo::detail {
namespace {

using Kind = Node::Kind;
using kernels::Action;
using kernels::Instruction;
using kernels::kNoName;

constexpr std::size_t kNamesPerStep = 1 + kernels::kMostSlopes;

/// Its result and slopes, and then its arguments, whose names are lower.
auto names_in(const Instruction& step) {
  boost::container::static_vector<kernels::Name, kNamesPerStep + kernels::kMostArguments> names;
  const auto add = [&](kernels::Name name) {
    if (name != kNoName) names.push_back(name);
  };
  add(step.result);
  std::ranges::for_each(step.slopes, add);
  std::ranges::for_each(step.arguments, add);
  return names;
}

/// A result takes its slot before its arguments free theirs, so that it never overwrites one.
void assign_slots(kernels::Loop& loop) {
  std::vector<std::size_t> last_use(loop.slot_of.size());
  for (std::size_t i = 0; i < loop.body.size(); ++i) {
    const Instruction& step = loop.body[i];
    for (const kernels::Name name : names_in(step)) last_use[to_size(name)] = i;
  }
  std::vector<std::int32_t> free;
  for (std::size_t i = 0; i < loop.body.size(); ++i) {
    const Instruction& step = loop.body[i];
    const auto names = names_in(step);
    for (const kernels::Name name : names) {
      if (step.result == kNoName || name < step.result) continue;
      if (free.empty()) free.push_back(static_cast<std::int32_t>(loop.slots++));
      loop.slot_of[to_size(name)] = free.back();
      free.pop_back();
    }
    for (const kernels::Name name : names) {
      if (last_use[to_size(name)] != i) continue;
      free.push_back(loop.slot_of[to_size(name)]);
      last_use[to_size(name)] = loop.body.size();  // an argument may be named twice
    }
  }
}

}  // namespace

Body::Body(const Storage& storage, std::vector<const Node*> tops, bool defines)
    : storage_(storage),
      tops_(std::move(tops)),
      defines_(defines),
      nodes_(collect(tops_, [this](const Node& node) {
        return is_read(node) || node.kind != Kind::compute;
      })) {
  for (const Node* node : nodes_) {
    if (node->is_data()) {
      names_[node] = read(Action::datum, {storage.offset(*node), node->size > 1});
    } else if (is_read(*node) || node->kind != Kind::compute) {
      names_[node] = add(access(*node, Action::value, Action::product));
    } else {
      std::vector<Name> arguments(node->arguments.size());
      std::ranges::transform(node->arguments, arguments.begin(),
                             [&](const NodePointer& a) { return names_.at(a.get()); });
      names_[node] = compute(node->op, arguments, node->kernel);
    }
  }
}

bool Body::is_read(const Node& node) const {
  return storage_.has_rows(node) && !(defines_ && &node == tops_[0]);
}

Instruction Body::access(const Node& node, Action plain, Action product) const {
  if (is_read(node)) return {plain, {storage_.first_row(node), node.size > 1}};
  const Node& source = *node.arguments[0];
  const Index base = storage_.first_row(source);
  if (node.kind == Kind::product)
    return {
        .action = product, .place = {base}, .matrix = storage_.offset(node), .depth = source.size};
  if (node.size == 1) return {plain, {base + node.indices[0]}};
  return {plain, {base, false, storage_.offset(node)}};
}

Body::Name Body::add(Instruction step) {
  if (step.action <= Action::product) {
    step.result = static_cast<Name>(kNamesPerStep * steps_.size());
    step.uniform = step.action != Action::product && step.place.fixed() &&
                   std::ranges::all_of(step.arguments, [&](Name name) {
                     return name == kNoName || steps_[to_size(name) / kNamesPerStep].uniform;
                   });
  }
  steps_.push_back(step);
  return step.result;
}

Body::Name Body::compute(Op op, const std::vector<Name>& arguments, kernels::AnyKernel kernel) {
  Instruction step{.op = op, .kernel = kernel};
  std::ranges::copy(arguments, step.arguments.begin());
  return add(step);
}

Body::Name Body::read(Action action, kernels::Place place) { return add({action, place}); }

void Body::send(Action action, kernels::Place place, std::size_t top) {
  Instruction step{action, place};
  step.arguments[0] = names_.at(tops_[top]);
  add(step);
}

Body::Name Body::spelled_out(Name adjoint) {
  return adjoint == kOne ? read(Action::datum, {1}) : adjoint;
}

// An adjoint of 0, as on the side of a `where` that is not taken, stays 0 beside any factor.
Body::Name Body::scaled(Name adjoint, Name factor) {
  return adjoint == kOne ? factor : compute(Op::times, {adjoint, factor});
}

Body::Name Body::share_for(const Node& node, std::size_t argument, Name adjoint) {
  const auto value_of = [&](std::size_t i) { return names_.at(node.arguments[i].get()); };
  const auto negated = [&](Name name) { return compute(Op::negate, {spelled_out(name)}); };
  const Name own = names_.at(&node);
  switch (node.op) {
    case Op::add:
      return adjoint;
    case Op::subtract:
      return argument == 0 ? adjoint : negated(adjoint);
    case Op::negate:
      return negated(adjoint);
    case Op::multiply:
    case Op::times: {
      // A datum of 0 cuts the path, even from an infinite slope such as that of sqrt(0).
      const Node& other = *node.arguments[1 - argument];
      const bool cuts =
          adjoint != kOne && other.is_data() &&
          std::ranges::all_of(other.numbers, [](double x) { return std::isfinite(x); });
      return cuts ? scaled(value_of(1 - argument), adjoint)
                  : scaled(adjoint, value_of(1 - argument));
    }
    case Op::divide:
    case Op::over: {
      const Name quotient = compute(Op::over, {spelled_out(adjoint), value_of(1)});
      return argument == 0 ? quotient : negated(scaled(quotient, own));
    }
    case Op::less:
      return kNoName;
    case Op::where: {
      if (argument == 0) return kNoName;
      const Name taken = spelled_out(adjoint);
      const Name zero = read(Action::datum, {0});
      return compute(Op::where,
                     {value_of(0), argument == 1 ? taken : zero, argument == 1 ? zero : taken});
    }
    default:
      return scaled(adjoint, own + 1 + static_cast<Name>(argument));
  }
}

void Body::differentiate(const std::vector<Name>& given) {
  std::unordered_map<const Node*, Name> adjoints;
  const auto add_share = [&](const Node* node, Name share) {
    const auto [entry, is_first] = adjoints.try_emplace(node, share);
    if (!is_first)
      entry->second = compute(Op::add, {spelled_out(entry->second), spelled_out(share)});
  };
  for (std::size_t i = 0; i < given.size(); ++i) add_share(tops_[i], given[i]);
  for (std::size_t position = nodes_.size(); position-- > 0;) {
    const Node& node = *nodes_[position];
    if (node.is_data() || !adjoints.contains(&node)) continue;
    const Name own = adjoints.at(&node);
    if (is_read(node) || node.kind != Kind::compute) {
      Instruction step = access(node, Action::add_adjoint, Action::add_product_adjoint);
      step.arguments[0] = spelled_out(own);
      add(step);
      continue;
    }
    for (std::size_t i = 0; i < node.arguments.size(); ++i) {
      const Node* argument = node.arguments[i].get();
      const Name share = argument->is_data() ? kNoName : share_for(node, i, own);
      if (share != kNoName) add_share(argument, share);
    }
  }
}

kernels::Loop Body::finish(bool likelihood) const {
  kernels::Loop loop{
      tops_[0]->size, likelihood, {}, std::vector<std::int32_t>(kNamesPerStep * steps_.size())};
  std::vector<bool> used(kNamesPerStep * steps_.size());
  for (std::size_t i = steps_.size(); i-- > 0;) {
    Instruction step = steps_[i];
    bool is_used = step.result == kNoName || used[kNamesPerStep * i];
    for (std::size_t j = 0; j < step.slopes.size(); ++j) {
      if (!used[kNamesPerStep * i + 1 + j]) continue;
      step.slopes[j] = step.result + 1 + static_cast<Name>(j);
      is_used = true;
    }
    if (!is_used) continue;
    for (const Name name : step.arguments) {
      if (name != kNoName) used[to_size(name)] = true;
    }
    loop.body.push_back(step);
  }
  std::ranges::reverse(loop.body);
  assign_slots(loop);
  return loop;
}

}  // namespace cuelbo::detail
