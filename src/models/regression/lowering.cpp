#include "models/regression/lowering.hpp"

#include <fmt/format.h>

#include "formula/design.hpp"
#include "models/regression/g_prior.hpp"
#include "models/traced/law.hpp"
#include "models/traced/traced_target.hpp"

namespace cuelbo::detail {
namespace {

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

std::vector<kernels::PriorDensity> coefficient_priors(const RegressionSpec& spec) {
  std::vector<kernels::PriorDensity> priors(spec.features);
  for (std::size_t j = 0; j < spec.features; ++j)
    priors[j] = make_prior("normal", {spec.prior_mean[j], spec.prior_sd[j]}).density;
  for (const auto& [column, density] : spec.other_priors) priors[to_size(column)] = density;
  return priors;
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

Value matrix_product(std::vector<double> matrix, const Value& vector) {
  const Index rows = size_of(matrix) / size_of(vector);
  return make_node({.kind = Node::Kind::product,
                    .size = rows,
                    .arguments = {vector.node()},
                    .numbers = std::move(matrix)});
}

Value log_prior_of(const Value& z, const kernels::PriorDensity& prior) {
  return standard_log_density(prior, (z - prior.location) * prior.rate) + prior.constant;
}

void add_priors(const Value& unknowns, std::span<const kernels::PriorDensity> priors,
                std::vector<Value>& terms) {
  // The normal ones are one term, however many there are.
  std::vector<double> means(priors.size());
  std::vector<double> rates(priors.size());
  std::vector<double> constants(priors.size());
  for (std::size_t j = 0; j < priors.size(); ++j) {
    if (priors[j].form != kernels::PriorDensity::Form::normal) {
      terms.push_back(log_prior_of(unknowns[j], priors[j]));
      continue;
    }
    means[j] = priors[j].location;
    rates[j] = priors[j].rate;
    constants[j] = priors[j].constant;
  }
  const Value scores = (unknowns - traced::data("means", means)) * traced::data("rates", rates);
  terms.push_back(standard_log_density({}, scores) + traced::data("constants", constants));
}

Model lower_regression(const RegressionSpec& spec, std::span<const std::uint32_t> groups) {
  TracedModel model{.info = spec.info, .terms = JointTerms(), .rows = size_of(spec.response)};
  JointTerms& terms = model.terms;
  const Value coefficients = terms.add_unknowns("coefficients", static_cast<Index>(spec.features));
  Value predictor = matrix_product(spec.design, coefficients);
  if (!spec.offset.empty()) predictor = predictor + traced::data("offset", spec.offset);
  const std::optional<Value> log_tau =
      spec.tau_prior ? std::optional(terms.add_unknowns("log tau", 1)) : std::nullopt;
  std::vector<Value> extras;
  for (Index k = 0; k < size_of(traits_of(spec.likelihood).extras); ++k) {
    const Value log_extra = terms.add_unknowns("log extra", 1);
    extras.push_back(exp(log_extra));
    if (!spec.g_prior) terms.priors.push_back(log_prior_of(log_extra, spec.extra_priors[k]));
  }
  if (spec.g_prior) {
    add_g_prior(spec, coefficients, extras[0], terms.priors);
  } else {
    add_priors(coefficients, coefficient_priors(spec), terms.priors);
  }

  if (log_tau) {
    const Predictor& factor = spec.info.design->groups[0].factors[0];
    const Value free = terms.add_unknowns("effects", size_of(factor.levels));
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
