#include "infer/fitters/discrete_fit.hpp"

#include <fmt/format.h>

#include <boost/random/normal_distribution.hpp>

#include "cuelbo/names.hpp"
#include "estimate/enumeration.hpp"
#include "estimate/pipeline.hpp"
#include "infer/evidence/evidence.hpp"
#include "infer/fitters/ascent.hpp"
#include "infer/report.hpp"

namespace cuelbo::detail {
namespace {

constexpr double kMostListed = 1 << 16;

[[noreturn]] void refuse_impossible(const Model& model) {
  throw InputError(model.info().call +
                   " gives some outcomes no probability, so every q has an ELBO of minus infinity; "
                   "leave them out, or give them a little");
}

class ChoiceFactors final : public Factors {
 public:
  ChoiceFactors(const Enumeration& all, Distribution start) : q(std::move(start)), all_(all) {}

  double sweep() override {
    for (std::size_t c = 0, count = choices_of(q).size(); c < count; ++c) {
      const std::vector<Choice> choices = choices_of(q);
      const std::vector<double> means = all_.conditional_means(choices, c);
      std::vector<double> logits = q.parameters();
      const double origin = q.family() == Family::bernoulli ? means[1] : std::ranges::max(means);
      for (Index i = 0; i < choices[c].indicators; ++i)
        logits[to_size(choices[c].first + i)] = means[to_size(i)] - origin;
      q = with_logits(q, std::move(logits));
    }
    return all_.elbo(q).value;
  }

  Distribution q;

 private:
  const Enumeration& all_;
};

Approximation wrapped(const Distribution& q) {
  return Approximation(std::make_shared<Distribution>(q));
}

Fit fit_listed(Session& session, const Model& model, const Distribution& start,
               const FitOptions& options) {
  const Enumeration all(session, model, start);
  if (!std::isfinite(all.elbo(start).value)) refuse_impossible(model);
  const Ascent ascent = ascend(
      session, {choices_of(start).size() > 1 ? 8 : 1, {1e-6}, {1e-13}}, options,
      [&](int attempt, Random& random) {
        std::vector<double> logits = start.parameters();
        for (double& logit : logits)
          logit += attempt == 0 ? 0 : boost::random::normal_distribution<double>(0, 2)(random);
        return std::make_unique<ChoiceFactors>(all, with_logits(start, std::move(logits)));
      });
  Fit fit = ascent.to_fit(model);
  fit.q = wrapped(ascent.as<ChoiceFactors>().q);
  fit.log_evidence = exact_evidence(all.log_evidence());
  const std::vector<double> means = all.posterior(start);
  for (std::size_t i = 0; i < means.size(); ++i) {
    fit.posterior.push_back({model.info().parameters[i].name, means[i],
                             std::sqrt(std::max(means[i] * (1 - means[i]), 0.0))});
  }
  fit.notes.emplace_back(
      "Every outcome was enumerated, so the ELBO, the log evidence and the posterior probabilities "
      "are exact.");
  return fit;
}

/// A whole natural-gradient step is the coordinate update of all the choices at once. Steps are
/// shorter than that, and the later ones are averaged.
Fit fit_sampled(Session& session, const Model& model, Distribution q, const FitOptions& options) {
  constexpr int kStepsInRound = 50;
  constexpr Index kDraws = 2048;
  // No outcome becomes so rare that the draws could never bring it back.
  const double rarest = std::log(0.1 / kDraws);
  const auto judge = [&](const Distribution& own) {
    const Estimate e =
        run_vetted(session, model, own,
                   {{.gradient = Gradient::none, .samples = 8 * kDraws, .seed = options.seed},
                    stream_for(Purpose::adam_check)});
    if (!std::isfinite(e.value)) refuse_impossible(model);
    return e.value;
  };
  Fit fit{model.info(), wrapped(q), Stop::iteration_limit, 0, {judge(q)}};
  for (double rate = 0.3;
       fit.iterations < options.max_iterations.value_or(20000) && !fit.converged();) {
    Vector average = Vector::Zero(q.dim());
    for (int step = 0; step < kStepsInRound; ++step) {
      const Estimate e =
          run_vetted(session, model, q,
                     {{.gradient = Gradient::rloo, .samples = kDraws, .seed = options.seed},
                      stream_for(Purpose::adam_step, fit.iterations++)});
      if (e.gradient.empty()) refuse_impossible(model);
      const Eigen::ArrayXd p = as_vector(indicator_means(q));
      const Eigen::ArrayXd information = q.family() == Family::bernoulli ? p * (1 - p) : p;
      Vector logits =
          as_vector(q.parameters()).array() +
          (rate * as_vector(e.gradient).array() / information.max(1e-300)).max(-1).min(1);
      for (const Choice& choice : choices_of(q)) {
        auto own = logits.segment(choice.first, choice.indicators).array();
        if (q.family() == Family::categorical) own -= own.maxCoeff();
        own = own.max(rarest).min(-rarest);
      }
      q = with_logits(q, flatten(logits));
      if (2 * step >= kStepsInRound) average += logits * 2 / kStepsInRound;
    }
    q = with_logits(q, flatten(average));
    const double value = judge(q);
    const double gain = value - fit.trace.back();
    if (gain > 0) fit.q = wrapped(q);
    fit.trace.push_back(std::max(value, fit.trace.back()));
    if (gain < 0.002) rate /= 2;
    if (rate < 0.03) fit.stop = Stop::converged;
  }

  const Distribution& best = fit.q.distribution();
  const Budget budget(*model.target(), options);
  set_elbo(fit, report_elbo(session, model, best, budget, options.seed));
  // Flatter than q, whose tails are too light.
  Posterior posterior = sample_posterior(
      session, model, with_logits(best, flatten(0.8 * as_vector(best.parameters()))), budget,
      options.seed);
  fit.log_evidence = posterior.evidence;
  fit.posterior = std::move(posterior.marginals);
  fit.warnings = std::move(posterior.warnings);
  return fit;
}

}  // namespace

std::optional<Distribution> discrete_start(const Model& model, const FitOptions& options) {
  const auto dim = static_cast<Index>(model.dim());
  const std::vector<Index> outcomes = model.target()->outcomes();
  std::optional<Distribution> start;
  if (options.start && options.start->distribution().is_discrete()) {
    require_same_dim(model, *options.start);
    start = options.start->distribution();
  } else if (!outcomes.empty() || options.family == Family::bernoulli) {
    if (options.start) throw InputError("a discrete fit needs a discrete start");
    start.emplace(outcomes.empty() ? Family::bernoulli : Family::categorical, dim, 0,
                  std::vector<double>(to_size(dim)), outcomes);
  } else if (options.family == Family::categorical) {
    throw InputError(
        "the categorical family needs the outcomes of its choices; give a categorical start");
  }
  if (start && options.family && *options.family != start->family()) {
    throw InputError(fmt::format("this fit's q is {}, and cannot be {}", name(start->family()),
                                 name(*options.family)));
  }
  return start;
}

Fit fit_discrete(Session& session, const Model& model, const Distribution& start,
                 const FitOptions& options) {
  FitOptions others = options;
  others.family.reset();
  others.start.reset();
  refuse_choices_of_q(model, others);
  const Abilities able = model.target()->abilities();
  if (!model.tuned().empty() || model.target()->derives() ||
      std::ranges::any_of(model.info().parameters, &Parameter::positive) ||
      (!able.by_user && model.target()->outcomes().empty())) {
    throw InputError(
        "a discrete fit needs a model of your own whose unknowns are all indicators, declared "
        "real, with nothing tuned or derived");
  }
  make_recipe({.gradient = Gradient::none}, *model.target(), start);
  Fit fit = count_outcomes(start) <= kMostListed ? fit_listed(session, model, start, options)
                                                 : fit_sampled(session, model, start, options);
  fit.k = options.k;
  fit.iw_bound = report_bound({session, model, options}, fit.q.distribution(),
                              Bound::importance_weighted(options.k), Purpose::iw_bound,
                              Budget(*model.target(), options));
  add_common_warnings(fit);
  fall_back_if_unreliable(fit);
  return fit;
}

}  // namespace cuelbo::detail
