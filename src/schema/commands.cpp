#include "schema/commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/target.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::schema {

Sweep sweep_call(Context& context, const Table& table, const std::string& call, Settings settings) {
  settings.subsets.call = settings.repeats.call = call;
  if (settings.repeats.responses.empty() && settings.repeats.by.empty())
    return sweep_subsets(context, table, settings.subsets, settings.sweep);
  return sweep_repeats(context, table, settings.repeats, settings.sweep);
}

void require_a_fitted_model(const Sweep& sweep) {
  if (sweep.failed < sweep.evaluated) return;
  throw InputError("every model failed, the first because: " + sweep.troubled.at(0).failure);
}

void require_same_unknowns(const Fit& fit, const Model& model, std::string_view source) {
  const ModelInfo& then = fit.model;
  const ModelInfo& now = model.info();
  // A saved fit of the same call and rows may spell a level in another way, such as 7 for 007. The
  // name of a user's model does not fix its unknowns.
  const bool same_job = then.call == now.call && then.parameters.size() == now.parameters.size() &&
                        then.observations.fingerprint == now.observations.fingerprint &&
                        !model.target()->abilities().by_user;
  if (same_job ||
      std::ranges::equal(then.parameters, now.parameters, {}, &Parameter::name, &Parameter::name))
    return;
  throw InputError(fmt::format(
      "{} is a fit of {}, whose unknowns are not those of {}{}", source, then.call, now.call,
      then.call == now.call
          ? " on these data; if it took dates, units or booleans as levels, put them in factor()"
          : ""));
}

std::vector<std::string> changes_since(const Fit& fit, const Model& model,
                                       std::string_view source) {
  const std::vector<Parameter>& theirs = fit.model.parameters;
  const std::vector<Parameter>& ours = model.info().parameters;
  std::vector<std::string> changes;
  const auto scaled_alike = [](const Parameter& a, const Parameter& b) {
    return std::abs(a.centre - b.centre) + std::abs(a.scale - b.scale) < 1e-9 * a.scale;
  };
  if (!std::ranges::equal(theirs, ours, scaled_alike))
    changes.push_back(
        fmt::format("{} was fitted to columns that were standardised differently.", source));
  // Other data have other default priors, as a matter of course.
  if (fit.model.observations.fingerprint != model.info().observations.fingerprint) return changes;
  const auto [then, now] =
      std::ranges::mismatch(theirs, ours, {}, &Parameter::prior, &Parameter::prior);
  if (then != theirs.end()) {
    changes.push_back(fmt::format(
        "{} was fitted with {} for {}, where this model has {}. The changelog's upgrade "
        "steps bring back earlier defaults, as in priors=c(shape=exponential(1)) and "
        "adapt_priors=false.",
        source, then->prior, then->name, now->prior));
  }
  return changes;
}

}  // namespace cuelbo::schema
