#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "base/require.hpp"
#include "base/text.hpp"
#include "formula/response.hpp"
#include "models/traced/matrices.hpp"
#include "models/traced/traced_target.hpp"

namespace cuelbo {
namespace detail {
namespace {

constexpr std::size_t kMostUnknowns = 1 << 20;
constexpr std::size_t kMostOrdered = 2048;
constexpr std::size_t kMostTuned = 1024;
constexpr std::size_t kMostReported = 1 << 21;

std::string element_name(const std::string& name, std::size_t index, std::size_t size) {
  return size == 1 ? name : fmt::format("{}[{}]", name, index + 1);
}

/// That of a correlation has its row and its column.
std::string element_name(const Unknown& unknown, std::size_t index) {
  if (unknown.kind != Unknown::Kind::correlation_root)
    return element_name(unknown.name(), index, unknown.value.size());
  std::size_t row = 1;
  while (index >= row) index -= row++;
  return fmt::format("{}[{},{}]", unknown.name(), row + 1, index + 1);
}

/// Such as times in seconds since 1970, whose differences f32 would lose.
bool is_too_fine_for_f32(const Node& node) {
  if (!node.is_data() || !node.named) return false;
  const auto [least, most] = std::ranges::minmax(node.numbers);
  return most > least && most - least < 1e-4 * std::abs(most);
}

std::unordered_set<const Node*> reached_from(const std::vector<Value>& terms) {
  std::vector<const Node*> tops;
  tops.reserve(terms.size());
  for (const Value& term : terms) tops.push_back(term.node().get());
  const std::vector<const Node*> nodes = collect(tops);
  return {nodes.begin(), nodes.end()};
}

}  // namespace

/// What a Builder has recorded. A call that throws leaves it as it was.
struct Trace {
  ModelInfo info;
  std::shared_ptr<const void> identity = std::make_shared<char>();
  std::set<std::string> names{};
  std::vector<Unknown> unknowns{};
  std::unordered_map<const Node*, std::size_t> unknown_of{};
  std::vector<double> tuned{};
  std::vector<Value> custom_priors{};
  bool normalised = true;
  JointTerms terms{};
  std::vector<Value> observed{};
  std::vector<double> censored{};  ///< As in Law::censoring, for all that is observed.
  bool discrete = true;
  std::vector<std::pair<std::string, Value>> derived{};
  std::size_t derived_size = 0;
  std::unordered_set<const Node*> admitted{};

  void require_new(const std::string& name) const {
    if (name.empty()) throw InputError("every unknown and reported value needs a name");
    if (names.contains(name))
      throw InputError(fmt::format("{} already has a value called {}", info.call, in_quotes(name)));
  }

  Value declare(Unknown::Kind kind, const std::string& name, std::size_t size, double low = 0,
                double high = 1) {
    require_new(name);
    const std::size_t tied = kind == Unknown::Kind::simplex ? 1 : 0;
    require_between("the size of " + in_quotes(name), size, 1 + tied,
                    std::min(kind == Unknown::Kind::ordered ? kMostOrdered : kMostUnknowns,
                             kMostUnknowns - info.parameters.size()));
    const Value free = make_node({.kind = Node::Kind::unknown,
                                  .size = static_cast<Index>(size - tied),
                                  .first = size_of(info.parameters),
                                  .owner = identity,
                                  .name = name,
                                  .named = true});
    const Unknown& unknown = unknowns.emplace_back(constrain(kind, free, low, high));
    unknown_of[unknown.value.node().get()] = unknowns.size() - 1;
    names.insert(name);
    for (std::size_t i = 0; i < free.size(); ++i) {
      info.parameters.push_back({element_name(unknown, i), "", kind == Unknown::Kind::positive});
    }
    return unknown.value;
  }

  Value declare_tuned(const std::string& name, const std::vector<double>& start, bool positive) {
    require_new(name);
    require_between<std::size_t>("the size of " + in_quotes(name), start.size(), 1,
                                 kMostTuned - tuned.size());
    for (const double x : start) {
      if (std::isfinite(x) && (x > 0 || !positive)) continue;
      throw InputError(fmt::format("{} cannot start at {}", in_quotes(name), x));
    }
    names.insert(name);
    Value value = make_node({.kind = Node::Kind::tuned,
                             .size = size_of(start),
                             .first = size_of(tuned),
                             .owner = identity,
                             .name = name,
                             .named = true,
                             .low = positive ? 0 : -kernels::kInfinity});
    for (std::size_t i = 0; i < start.size(); ++i) {
      tuned.push_back(start[i]);
      info.tuned.push_back({element_name(name, i, start.size()), "", positive});
    }
    return value;
  }

  void require_own(const std::vector<const Node*>& nodes, const std::string& term) const {
    for (const Node* node : nodes) {
      if (!node->owner || node->owner == identity) continue;
      throw InputError(
          fmt::format("{} uses {}, which belongs to another Builder", term, in_quotes(node->name)));
    }
  }

  /// Checks the nodes that are new. The caller must then keep the value.
  void admit(const Value& value, const std::string& term) {
    if (value.node()->within)
      throw InputError(term + " uses a value from inside a scan's step; use what scan returns");
    const std::vector<const Node*> nodes =
        collect({value.node().get()}, [&](const Node& node) { return admitted.contains(&node); });
    const auto fresh =
        std::ranges::count_if(nodes, [&](const Node* node) { return !admitted.contains(node); });
    if (admitted.size() + to_size(fresh) > kMostNodes) {
      throw InputError(
          fmt::format("{} has more than {} operations; use vectors instead of a loop over rows",
                      info.call, kMostNodes));
    }
    require_own(nodes, term);
    // Either side of a `where` may be NaN.
    for (const Node* node : collect({value.node().get()}, [&](const Node& n) {
           return n.is(Op::where) || admitted.contains(&n);
         })) {
      const auto nan = std::ranges::find_if(node->numbers, [](double x) { return std::isnan(x); });
      if (nan == node->numbers.end()) continue;
      throw InputError(fmt::format(
          "in {}, {} is NaN", term,
          describe(Value(NodePointer(value.node(), node)), nan - node->numbers.begin())));
    }
    admitted.insert(nodes.begin(), nodes.end());
  }

  void add_prior(const Value& x, const traced::Distribution& distribution) {
    const Law& law = distribution.law();
    Value density = density_of(x, distribution);
    const Node& node = *x.node();
    const bool whole = node.kind != Node::Kind::gather;
    const auto found = unknown_of.find(whole ? &node : node.arguments[0].get());
    if (found == unknown_of.end()) {
      require_own(collect({&node}), "the prior " + law.text);
      throw InputError(
          fmt::format("the prior {} is given to {}, but needs an unknown or its elements. For a "
                      "function of one, give prior() its log density with the Jacobian",
                      law.text, describe(x)));
    }
    const Unknown* unknown = &unknowns[found->second];
    require_same_range(*unknown, law, whole);
    std::set<std::size_t> elements;
    for (Index i = 0; i < (whole ? size_of(unknown->free) : node.size); ++i) {
      const auto at = to_size(unknown->free.node()->first + (whole ? i : node.indices[to_size(i)]));
      if (info.parameters[at].prior.empty() && elements.insert(at).second) continue;
      throw InputError(in_quotes(info.parameters[at].name) + " already has a prior");
    }
    const bool ordered = unknown->kind == Unknown::Kind::ordered;
    const bool alike =
        whole && !law.support.is_joint() &&
        std::ranges::all_of(law.parameters, [](const Value& p) { return p.size() == 1; });
    // Sorting independent draws multiplies their density by the number of orders.
    const auto count = static_cast<double>(x.size());
    if (ordered && alike) density = density + traced::lgamma(count + 1) / count;
    admit(density, fmt::format("the prior {} of {}", law.text, describe(x)));
    terms.priors.push_back(density);
    for (const std::size_t at : elements) info.parameters[at].prior = law.text;
    if (!ordered || alike) return;
    normalised = false;
    info.warnings.push_back(fmt::format("The prior of {} is not normalised over increasing values.",
                                        in_quotes(unknown->name())));
  }

  void add_likelihood(const Value& y, const Value& density, bool is_discrete,
                      const Value& censoring = 0) {
    if (density.size() != 1 && density.size() != y.size()) {
      throw InputError(
          fmt::format("the shapes in the likelihood of {} do not match: it has {} elements, but "
                      "its log density has {}",
                      describe(y), y.size(), density.size()));
    }
    if (!y.node()->is_data()) throw InputError("only data can be observed, not " + describe(y));
    observations_of(y.node()->name, y.node()->numbers, is_discrete);  // refuses what is not finite
    admit(density, "the likelihood of " + describe(y));
    terms.likelihoods.push_back(density);
    observed.push_back(y);
    for (Index i = 0; i < size_of(y); ++i) censored.push_back(censoring.node()->at(i));
    discrete = discrete && is_discrete;
  }

  /// Unlike log_density, it counts each element of x once.
  static Value density_of(const Value& x, const traced::Distribution& distribution) {
    Value density = distribution.log_density(x);
    if (density.size() <= x.size()) return density;
    throw InputError(fmt::format(
        "the shapes in {} for {} do not match: the distribution has {} elements, but that has one",
        distribution.law().text, describe(x), density.size()));
  }

  void describe_observations(TracedModel& model) const {
    if (observed.empty()) return;
    std::vector<std::string> responses;
    model.rows = size_of(observed[0]);
    for (std::size_t i = 0; i < observed.size(); ++i) {
      const std::string& name = observed[i].node()->name;
      if (responses.empty() || responses.back() != name) responses.push_back(name);
      const Value& term = terms.likelihoods[i];
      if (size_of(observed[i]) != model.rows || size_of(term) != model.rows ||
          term.node()->kind == Node::Kind::sum)
        model.rows = 0;
    }
    // A scan links the rows, so none can be left out.
    if (std::ranges::any_of(reached_from(terms.likelihoods),
                            [](const Node* node) { return node->kind == Node::Kind::scan; }))
      model.rows = 0;
    if (model.rows > 0) model.response = traced::join({observed[0]}).node()->numbers;
    model.info.observations = observations_of(fmt::format("{}", fmt::join(responses, ", ")),
                                              traced::join(observed).node()->numbers, discrete);
    if (std::ranges::any_of(censored, [](double flag) { return flag != 0; }))
      model.info.observations.fingerprint ^= fingerprint_of_marks({}, censored);
  }

  void describe_reports(TracedModel& model) const {
    for (const Unknown& unknown : unknowns) {
      const Value& value = model.reported.emplace_back(
          unknown.kind == Unknown::Kind::correlation_root ? correlations_of(unknown.value)
                                                          : unknown.value);
      for (std::size_t i = 0; i < value.size(); ++i)
        model.reported_names.push_back(element_name(unknown, i));
    }
    for (const auto& [name, value] : derived) {
      for (std::size_t i = 0; i < value.size(); ++i)
        model.reported_names.push_back(element_name(name, i, value.size()));
      model.reported.push_back(value);
    }
    const auto is_plain = [](const Unknown& u) { return u.kind <= Unknown::Kind::positive; };
    if (derived.empty() && std::ranges::all_of(unknowns, is_plain)) model.reported.clear();
  }

  [[nodiscard]] Model build() const {
    if (unknowns.empty()) throw InputError(info.call + " has no unknowns");
    TracedModel model{info, terms, 0, tuned};
    model.terms.unknowns = size_of(info.parameters);
    model.terms.inputs = model.terms.unknowns + size_of(tuned);
    model.normalised = normalised;
    const std::unordered_set<const Node*> in_custom = reached_from(custom_priors);
    std::vector<Value> all = terms.priors;
    all.insert(all.end(), terms.likelihoods.begin(), terms.likelihoods.end());
    const std::unordered_set<const Node*> in_any = reached_from(all);
    for (const Unknown& unknown : unknowns) {
      if (unknown.kind != Unknown::Kind::real) model.terms.priors.push_back(unknown.log_jacobian);
      const Node& free = *unknown.free.node();
      if (!in_any.contains(&free))
        throw InputError(fmt::format("{} is in no prior or likelihood of {}",
                                     in_quotes(unknown.name()), info.call));
      const auto own = std::span(info.parameters).subspan(to_size(free.first), to_size(free.size));
      const auto bare =
          std::ranges::find_if(own, [](const Parameter& p) { return p.prior.empty(); });
      if (bare == own.end() || in_custom.contains(&free)) continue;
      model.normalised = false;
      model.info.warnings.push_back(in_quotes(bare->name) + " has no prior.");
    }
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): a maximum has no order
    for (const Node* node : in_any) {
      if (is_too_fine_for_f32(*node)) model.too_fine = std::max(model.too_fine, node->name);
    }
    describe_observations(model);
    describe_reports(model);
    return make_traced_model(std::move(model));
  }
};

}  // namespace detail

namespace traced {

using detail::Trace;
using Constraint = detail::Unknown::Kind;

Builder::Builder(std::string name) : trace_(std::make_unique<Trace>()) {
  trace_->info.call = std::move(name);
}
Builder::Builder(Builder&& other) noexcept = default;
Builder& Builder::operator=(Builder&& other) noexcept = default;
Builder::~Builder() = default;

Trace& Builder::trace() const {
  if (!trace_) throw InputError("this Builder has been moved from");
  return *trace_;
}

Value Builder::real(const std::string& name, std::size_t size) {
  return trace().declare(Constraint::real, name, size);
}
Value Builder::positive(const std::string& name, std::size_t size) {
  return trace().declare(Constraint::positive, name, size);
}
Value Builder::simplex(const std::string& name, std::size_t size) {
  return trace().declare(Constraint::simplex, name, size);
}
Value Builder::ordered(const std::string& name, std::size_t size) {
  return trace().declare(Constraint::ordered, name, size);
}
Value Builder::correlation_root(const std::string& name, std::size_t size) {
  detail::require_between<std::size_t>("the size of " + detail::in_quotes(name), size, 2,
                                       detail::kMostMatrixRows);
  return trace().declare(Constraint::correlation_root, name, size * (size - 1) / 2, -1, 1);
}

Value Builder::interval(const std::string& name, double low, double high, std::size_t size) {
  if (!(low < high && std::isfinite(high - low))) {
    throw InputError(fmt::format("{} needs finite ends with the lower first, not {} and {}",
                                 detail::in_quotes(name), low, high));
  }
  return trace().declare(Constraint::interval, name, size, low, high);
}

Value Builder::tuned(const std::string& name, const std::vector<double>& start) {
  return trace().declare_tuned(name, start, false);
}
Value Builder::tuned_positive(const std::string& name, const std::vector<double>& start) {
  return trace().declare_tuned(name, start, true);
}

void Builder::prior(const Value& x, const Distribution& distribution) {
  trace().add_prior(x, distribution);
}

void Builder::prior(const Value& log_density) {
  trace().admit(log_density, "a term of the prior");
  trace().terms.priors.push_back(log_density);
  trace().custom_priors.push_back(log_density);
}

void Builder::observe(const Value& y, const Distribution& distribution) {
  const detail::Law& law = distribution.law();
  const Value density = Trace::density_of(y, distribution);
  trace().add_likelihood(y, density, law.support.discrete(), law.censoring ? law.censoring(y) : 0);
}

void Builder::observe(const Value& y, const Value& log_density, bool discrete) {
  trace().add_likelihood(y, log_density, discrete);
}

void Builder::report(const std::string& name, const Value& value) {
  Trace& own = trace();
  own.require_new(name);
  detail::require_between<std::size_t>("the size of " + detail::in_quotes(name), value.size(), 1,
                                       detail::kMostReported - own.derived_size);
  own.admit(value, "the reported " + detail::in_quotes(name));
  own.names.insert(name);
  own.derived.emplace_back(name, value);
  own.derived_size += value.size();
}

Model Builder::build() const { return trace().build(); }

}  // namespace traced
}  // namespace cuelbo
