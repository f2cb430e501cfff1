// Fits independent choices to a density whose unknowns are indicators: exactly where every outcome
// can be listed, and otherwise by natural gradients.
#include <fmt/format.h>

#include "cuelbo/names.hpp"
#include "estimate/enumeration.hpp"
#include "estimate/pipeline.hpp"
#include "infer/common/bounds.hpp"
#include "infer/fitters/coordinate_ascent.hpp"
#include "infer/fitters/fitters.hpp"
#include "infer/fitters/optimise.hpp"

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

  double update() override {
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

/// What a sum over every outcome gives.
class Enumerated final : public LatentQ {
 public:
  Enumerated(const Model& model, const Enumeration& all, const Distribution& q)
      : log_evidence_(all.log_evidence()), draws_(all.draws(q, Posterior::most_kept(q.dim()))) {
    for (const double mean : all.posterior(q)) {
      marginals_.push_back({.name = model.info().parameters[marginals_.size()].name,
                            .mean = mean,
                            .sd = std::sqrt(std::max(mean * (1 - mean), 0.0))});
    }
  }

  [[nodiscard]] std::optional<double> log_evidence() const override { return log_evidence_; }
  [[nodiscard]] Posterior posterior() const override {
    return {marginals_, WeightedSample::Origin::exact, [&](Index /*count*/) { return draws_; }};
  }
  [[nodiscard]] Details describe(const Fitted& /*fitted*/, const Integral& /*integral*/) override {
    return {.notes = {"Every outcome was enumerated, so the ELBO, the log evidence and the "
                      "posterior probabilities are exact."}};
  }

 private:
  double log_evidence_;
  std::vector<double> draws_;
  std::vector<Marginal> marginals_;
};

Fitted fit_listed(const Job& job, const Distribution& start) {
  const Enumeration all(job.session, job.model, start);
  if (!std::isfinite(all.elbo(start).value)) refuse_impossible(job.model);
  const Ascent ascent =
      ascend(job, {.starts = choices_of(start).size() > 1 ? 8 : 1, .each = {1e-6}, .best = {1e-13}},
             [&](int attempt, Random& random) {
               std::vector<double> logits = start.parameters();
               for (double& logit : logits) logit += attempt == 0 ? 0 : 2 * random.normal();
               return std::make_unique<ChoiceFactors>(all, with_logits(start, std::move(logits)));
             });
  Fitted fitted{.q = share(ascent.as<ChoiceFactors>().q), .convergence = ascent.convergence};
  fitted.bounds.set_elbo(exactly(ascent.elbo()));
  fitted.latents = std::make_shared<Enumerated>(job.model, all, start);
  return fitted;
}

/// A whole natural-gradient step is the coordinate update of all the choices at once. Steps are
/// shorter than that, and the later ones are averaged.
Fitted fit_sampled(const Job& job, Distribution q) {
  constexpr int kStepsInRound = 50;
  constexpr Index kDraws = 2048;
  // No outcome becomes so rare that the draws could never bring it back.
  const double rarest = std::log(0.1 / kDraws);
  const auto judge = [&](const Distribution& own) {
    const Estimate e =
        run_vetted(job.session, job.model, own,
                   {{.gradient = Gradient::none, .samples = 8 * kDraws, .seed = job.options.seed},
                    stream_for(Purpose::adam_check)});
    if (!std::isfinite(e.value)) refuse_impossible(job.model);
    return e.value;
  };
  Fitted fitted{.q = share(q)};
  Convergence& run = fitted.convergence;
  run = {.stop = Stop::iteration_limit, .trace = {judge(q)}};
  for (double rate = 0.3; run.iterations < job.options.max_iterations.value_or(20000) &&
                          run.stop != Stop::converged;) {
    Vector average = Vector::Zero(q.dim());
    for (int step = 0; step < kStepsInRound; ++step) {
      const Estimate e =
          run_vetted(job.session, job.model, q,
                     {{.gradient = Gradient::rloo, .samples = kDraws, .seed = job.options.seed},
                      stream_for(Purpose::adam_step, run.iterations++)});
      if (e.gradient.empty()) refuse_impossible(job.model);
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
    const double gain = value - run.trace.back();
    if (gain > 0) fitted.q = share(q);
    run.trace.push_back(std::max(value, run.trace.back()));
    if (gain < 0.002) rate /= 2;
    if (rate < 0.03) run.stop = Stop::converged;
  }

  fitted.bounds.set_elbo(report_elbo(job, fitted.q.distribution(), Budget(job.model, job.options)));
  return fitted;
}

/// Nothing, unless the model or the options call for a discrete q.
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

void check_discrete(const Model& model, const FitOptions& options) {
  take_options(model, options, {OptionGroup::family, OptionGroup::start});
  const Abilities able = model.target()->abilities();
  if (!model.tuned().empty() || model.target()->derives() ||
      std::ranges::any_of(model.info().parameters, &Parameter::positive) ||
      (!able.by_user && model.target()->outcomes().empty())) {
    throw InputError(
        "a discrete fit needs a model of your own whose unknowns are all indicators, declared "
        "real, with nothing tuned or derived");
  }
  make_recipe({.gradient = Gradient::none}, *model.target(),
              discrete_start(model, options).value());
}

Fitted fit_discrete(const Job& job) {
  const Distribution start = discrete_start(job.model, job.options).value();
  Fitted fitted =
      count_outcomes(start) <= kMostListed ? fit_listed(job, start) : fit_sampled(job, start);
  fitted.bounds.k = job.options.k;
  fitted.bounds.iw_bound =
      report_iw_bound(job, fitted.q.distribution(), Budget(job.model, job.options));
  return fitted;
}

}  // namespace

constexpr Fitter kDiscrete{
    .applies = [](const Model& model,
                  const FitOptions& options) { return discrete_start(model, options).has_value(); },
    .check = check_discrete,
    .fit = fit_discrete};

}  // namespace cuelbo::detail
