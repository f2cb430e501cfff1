#include "sweep/sweep_priors.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "formula/likelihood_traits.hpp"
#include "models/catalogue.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {
namespace {

/// That release had at most one extra, and gave this prior to any but a scale.
std::optional<NamedPrior> first_shape_prior(Likelihood likelihood) {
  const LikelihoodTraits& traits = traits_of(likelihood);
  if (traits.extras.empty() || traits.has_scale()) return {};
  Prior prior = make_prior("exponential", {1});
  return NamedPrior{.name = traits.extras[0].name, .prior = std::move(prior)};
}

}  // namespace

std::vector<NamedPrior> priors_among(std::span<const NamedPrior> priors,
                                     std::span<const Parameter> parameters) {
  std::vector<NamedPrior> used;
  for (const NamedPrior& given : priors) {
    if (std::ranges::any_of(parameters, [&](const Parameter& p) { return given.names(p.name); }))
      used.push_back(given);
  }
  return used;
}

void require_known_priors(std::span<const NamedPrior> priors,
                          std::span<const Parameter> parameters) {
  GivenPriors given(priors);
  std::set<std::string_view> seen;
  for (const Parameter& parameter : parameters) {
    if (seen.insert(parameter.name).second)
      given.take(parameter.name, parameter.positive ? kAboveZero : kAnyNumber);
  }
  given.refuse_unknown();
}

void FirstReleasePriors::compare(const ModelCall& call, bool adapted) {
  if (adapted) to_add_.emplace("adapt_priors=false");
  const auto is_first = [](const NamedPrior& given) {
    return (given.name == "phi" || given.name == "shape") && given.prior.code == "exponential(1)";
  };
  for (const NamedPrior& given : call.priors) {
    if (!is_first(given)) to_remove_.insert(in_quotes(given.name));
  }
  const std::optional<NamedPrior> first = first_shape_prior(call.likelihood);
  if (first && std::ranges::none_of(call.priors, [&](const NamedPrior& given) {
        return given.name == first->name && is_first(given);
      }))
    to_add_.insert(write_priors({&*first, 1}));
}

std::string FirstReleasePriors::advice() const {
  std::vector<std::string> steps;
  if (!to_remove_.empty())
    steps.push_back(fmt::format("give no prior of your own for {}", fmt::join(to_remove_, " or ")));
  if (!to_add_.empty())
    steps.push_back(fmt::format("add {} to the model", fmt::join(to_add_, " and ")));
  return fmt::format("{}", fmt::join(steps, ", and "));
}

std::optional<ModelCall> FirstReleasePriors::call_of(const Model& model) {
  const Regression* regression = regression_of(model);
  if (regression == nullptr) return {};
  try {
    return parse_model_call(model.info().call);
  } catch (const InputError&) {
    // A regression on arrays may have columns whose names no formula could hold.
    const std::string& text = model.info().call;
    const std::size_t options =
        std::min({text.rfind(", priors=c("), text.rfind(", adapt_priors="), text.size() - 1});
    ModelCall call = parse_model_call(
        fmt::format("{}(y ~ 1{}", name_of(regression->likelihood), text.substr(options)));
    call.text_without_priors = text.substr(0, options) + ")";
    return call;
  }
}

ModelInfo FirstReleasePriors::describe(const Model& model) {
  ModelInfo info = model.info();
  const std::optional<ModelCall> call = call_of(model);
  if (!call) return info;
  info.call = call->text_without_priors;
  if (const std::optional<NamedPrior> first = first_shape_prior(call->likelihood))
    info.parameters.back().prior = first->prior.text;
  return info;
}

}  // namespace cuelbo::detail
