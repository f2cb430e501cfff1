// The likelihoods of the list as traced distributions, which run their kernels' own formulas.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cuelbo/error.hpp"
#include "formula/likelihood_traits.hpp"
#include "models/traced/law.hpp"

namespace cuelbo {
namespace detail {
namespace {

Value unnamed_data(std::vector<double> numbers) {
  const Index size = size_of(numbers);
  return make_node({.size = size, .numbers = std::move(numbers)});
}

/// One number if all are alike, which costs nothing for each element.
Value compact_data(std::vector<double> numbers) {
  if (std::ranges::count(numbers, numbers[0]) == size_of(numbers)) return numbers[0];
  return unnamed_data(std::move(numbers));
}

/// If every row has the same extras, it is computed once for each distinct count.
Value normaliser_of(const ScalarKernel& kernel, const std::vector<Value>& extras,
                    const Value& first) {
  std::vector<Value> arguments;
  arguments.reserve(extras.size() + 1);
  for (const Value& extra : extras) arguments.push_back(log(extra));
  const auto at = [&](const Value& counts) {
    arguments.push_back(counts);
    return compute(Op::normaliser, arguments, kernel.compiled);
  };
  if (!kernel.needs_counts) return at(0);
  if (first.size() == 1 || common_size(extras, "the extras") > 1) return at(first);
  std::map<double, std::int32_t> places;
  std::vector<double> distinct;
  std::vector<std::int32_t> indices;
  for (const double count : first.node()->numbers) {
    const auto [place, is_new] = places.try_emplace(count, distinct.size());
    if (is_new) distinct.push_back(count);
    indices.push_back(place->second);
  }
  return gather(at(unnamed_data(std::move(distinct))), std::move(indices));
}

}  // namespace

Value log_likelihood(Likelihood likelihood, const Value& y, const Value& predictor,
                     const std::vector<Value>& extras, const std::optional<Value>& trials) {
  const LikelihoodTraits& traits = traits_of(likelihood);
  if (!y.node()->is_data()) {
    throw InputError(
        fmt::format("the {} likelihood is for data, not for {}", traits.name, describe(y)));
  }
  const Index rows = std::max(size_of(y), trials ? size_of(*trials) : 1);
  std::vector<double> anchors;
  std::vector<double> firsts;
  std::vector<double> seconds;
  std::vector<double> constants;
  for (Index i = 0; i < rows; ++i) {
    const kernels::Observation seen = trials
                                          ? traits.observe(y.node()->at(i), trials->node()->at(i))
                                          : traits.observe(y.node()->at(i));
    anchors.push_back(seen.anchor);
    firsts.push_back(seen.row.first);
    seconds.push_back(seen.row.second);
    constants.push_back(seen.constant);
  }
  const ScalarKernel& kernel = traits.kernel_for(trials.has_value());
  const Value first = compact_data(std::move(firsts));
  std::vector<Value> arguments{predictor - compact_data(std::move(anchors))};
  arguments.insert(arguments.end(), extras.begin(), extras.end());
  arguments.push_back(first);
  arguments.push_back(compact_data(std::move(seconds)));
  const Value term = compute(Op::term, arguments, kernel.compiled);
  // Each row needs an element of its own, even if all are alike.
  const Value constant = size_of(term) < rows ? unnamed_data(std::move(constants))
                                              : compact_data(std::move(constants));
  return term + (extras.empty() ? constant : constant + normaliser_of(kernel, extras, first));
}

}  // namespace detail

traced::Distribution traced::likelihood(Likelihood which, const Value& predictor,
                                        const std::vector<Value>& extras,
                                        const std::optional<Value>& trials) {
  using namespace detail;
  const LikelihoodTraits& traits = traits_of(which);
  if (trials && !traits.support.takes_trials) throw InputError(trials_refusal());
  std::vector<std::string_view> names{"a linear predictor"};
  for (const Extra& extra : traits.extras) names.emplace_back(extra.name);
  if (extras.size() != traits.extras.size()) {
    throw InputError(fmt::format("the {} likelihood takes {}, but was given {} value{}",
                                 traits.name, fmt::join(names, " and "), extras.size() + 1,
                                 extras.empty() ? "" : "s"));
  }
  std::vector<Argument> arguments{{"linear predictor", predictor}};
  for (std::size_t k = 0; k < extras.size(); ++k)
    arguments.push_back({names[k + 1], extras[k], Must::be_positive});
  if (trials) arguments.push_back({"trials", *trials, Must::be_count});
  const Support support{
      .kind = traits.support.whole ? Support::Kind::whole_numbers : Support::Kind::open,
      .low = traits.support.low,
      .high = trials.value_or(traits.support.high)};
  return make_distribution(traits.name, arguments, support, [=](const Value& y) {
    return log_likelihood(which, y, predictor, extras, trials);
  });
}

}  // namespace cuelbo
