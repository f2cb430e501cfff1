#include "models/regression/lowering.hpp"

#include <fmt/format.h>

#include "formula/design.hpp"
#include "models/regression/g_prior.hpp"
#include "models/traced/law.hpp"
#include "models/traced/traced_target.hpp"

namespace cuelbo::detail {
namespace {

/// A matrix, given row after row, times a vector.
Value matrix_product(std::vector<double> matrix, const Value& vector) {
  const Index rows = size_of(matrix) / size_of(vector);
  return make_node({.kind = Node::Kind::product,
                    .size = rows,
                    .arguments = {vector.node()},
                    .numbers = std::move(matrix)});
}

Value standard_log_density(const kernels::PriorDensity& prior, const Value& u) {
  switch (prior.form) {
    case kernels::PriorDensity::Form::student:
      return -(prior.a + 1) / 2 * log1p(square(u) / prior.a);
    case kernels::PriorDensity::Form::laplace:
      return -abs(u);
    case kernels::PriorDensity::Form::log_gamma:
      return prior.a * u - exp(u);
    case kernels::PriorDensity::Form::logit_beta:
      return prior.a * u - (prior.a + prior.b) * softplus(u);
    case kernels::PriorDensity::Form::normal:
      break;
  }
  return -0.5 * square(u);
}

/// As PriorDensity::at, of an unconstrained coordinate.
Value log_prior_of(const Value& z, const kernels::PriorDensity& prior) {
  return standard_log_density(prior, (z - prior.location) * prior.rate) + prior.constant;
}

/// The normal priors are one term, however many there are.
void add_coefficient_priors(const RegressionSpec& spec, const Value& coefficients,
                            std::vector<Value>& priors) {
  std::vector<double> is_normal(spec.features, 1);
  for (const auto& [column, density] : spec.other_priors) {
    is_normal[to_size(column)] = 0;
    priors.push_back(log_prior_of(coefficients[to_size(column)], density));
  }
  const traced::Distribution normal =
      traced::normal(traced::data("mean", spec.prior_mean), traced::data("sd", spec.prior_sd));
  priors.push_back(times(traced::data("is normal", is_normal), normal.log_density(coefficients)));
}

/// The intercept and log sigma are flat, and have no terms of their own.
void add_g_prior(const RegressionSpec& spec, const Value& coefficients, const Value& sigma,
                 std::vector<Value>& priors) {
  GPrior prior = factor_g_prior(spec);
  const auto slopes = static_cast<double>(spec.features - 1);
  priors.push_back(prior.constant - slopes * (log(sigma) + kernels::kHalfLogTwoPi));
  priors.push_back(-0.5 * square(matrix_product(std::move(prior.root), coefficients) / sigma));
}

/// Each group's effect over tau, as a function of the unknowns.
struct StandardEffects {
  Value value;
  Value log_jacobian = 0;
};

/// With normal errors, an effect is normal given the other unknowns. Measured by that normal, it is
/// independent of them in the posterior, however much or little its rows say.
StandardEffects condition_on_rows(const RegressionSpec& spec, std::span<const std::uint32_t> groups,
                                  const Value& free, const Value& coefficients,
                                  const Value& log_tau, const Value& log_sigma) {
  const std::vector<double> y = traits_of(spec.likelihood).transformed(spec.response);
  std::vector<double> sizes(free.size());
  std::vector<double> y_sums(free.size());
  std::vector<double> x_sums(free.size() * spec.features);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    ++sizes[groups[i]];
    y_sums[groups[i]] += y[i] - (spec.offset.empty() ? 0 : spec.offset[i]);
    for (std::size_t j = 0; j < spec.features; ++j)
      x_sums[groups[i] * spec.features + j] += spec.design[i * spec.features + j];
  }
  const Value residuals =
      traced::data("sums", y_sums) - matrix_product(std::move(x_sums), coefficients);
  const Value log_variance =
      -softplus(log(traced::data("sizes", sizes)) + 2 * (log_tau - log_sigma));
  return {.value = exp(log_variance + (log_tau - 2 * log_sigma)) * residuals +
                   exp(0.5 * log_variance) * free,
          .log_jacobian = 0.5 * log_variance};
}

}  // namespace

Model lower_regression(const RegressionSpec& spec, std::span<const std::uint32_t> groups) {
  TracedModel model{.info = spec.info, .terms = JointTerms(), .rows = size_of(spec.response)};
  JointTerms& terms = model.terms;
  const auto next_unknowns = [&terms](std::string name, Index count) {
    terms.inputs = terms.unknowns += count;
    return make_node({.kind = Node::Kind::unknown,
                      .size = count,
                      .first = terms.unknowns - count,
                      .name = std::move(name),
                      .named = true});
  };

  const Value coefficients = next_unknowns("coefficients", static_cast<Index>(spec.features));
  Value predictor = matrix_product(spec.design, coefficients);
  if (!spec.offset.empty()) predictor = predictor + traced::data("offset", spec.offset);
  const std::optional<Value> log_tau =
      spec.tau_prior ? std::optional(next_unknowns("log tau", 1)) : std::nullopt;
  std::vector<Value> extras;
  for (Index k = 0; k < size_of(traits_of(spec.likelihood).extras); ++k) {
    const Value log_extra = next_unknowns("log extra", 1);
    extras.push_back(exp(log_extra));
    if (!spec.g_prior) terms.priors.push_back(log_prior_of(log_extra, spec.extra_priors[k]));
  }
  if (spec.g_prior) {
    add_g_prior(spec, coefficients, extras[0], terms.priors);
  } else {
    add_coefficient_priors(spec, coefficients, terms.priors);
  }

  if (log_tau) {
    const Predictor& factor = spec.info.design->groups.value();
    const Value free = next_unknowns("effects", size_of(factor.levels));
    // Unlike the effects themselves, these have no funnel as tau nears 0.
    const StandardEffects standard =
        traits_of(spec.likelihood).has_normal_errors()
            ? condition_on_rows(spec, groups, free, coefficients, *log_tau, log(extras[0]))
            : StandardEffects{.value = free};
    const Value effects = exp(*log_tau) * standard.value;
    terms.priors.push_back(log_prior_of(*log_tau, spec.tau_prior.value().density));
    terms.priors.push_back(traced::normal(0, 1).log_density(standard.value) +
                           standard.log_jacobian);
    predictor = predictor + gather(effects, {groups.begin(), groups.end()});
    model.reported = {coefficients, exp(*log_tau)};
    model.reported.insert(model.reported.end(), extras.begin(), extras.end());
    model.reported.push_back(effects);
    for (const std::string& level : factor.levels) {
      model.info.parameters.push_back(
          {.name = fmt::format("{}[{}]", label_of(factor.expression), level),
           .prior = "Normal(0, tau)"});
    }
  }
  for (const Parameter& parameter : model.info.parameters)
    model.reported_names.push_back(parameter.name);

  const std::optional<Value> trials =
      spec.trials.empty() ? std::nullopt : std::optional(traced::data("trials", spec.trials));
  terms.likelihoods.push_back(log_likelihood(
      spec.likelihood, traced::data("response", spec.response), predictor, extras, trials));
  return make_traced_model(std::move(model));
}

}  // namespace cuelbo::detail
