#include "infer/conclude.hpp"

#include <fmt/format.h>

#include "cuelbo/error.hpp"
#include "cuelbo/names.hpp"
#include "infer/summary.hpp"
#include "math/verdict.hpp"

namespace cuelbo::detail {
namespace {

std::vector<Marginal> finite_marginals(const Posterior& posterior, bool by_user,
                                       Findings& findings) {
  std::vector<Marginal> marginals = posterior.marginals();
  std::erase_if(marginals, [&](const Marginal& m) {
    if (std::isfinite(m.mean) && std::isfinite(m.sd)) return false;
    if (!by_user) throw Error(m.name + " is not finite at some of the posterior's draws");
    findings.add(doubt::kLeftOutOfSummary, {{"name", m.name}});
    return true;
  });
  return marginals;
}

/// A figure that failed its own test gets a finding, unless another already explains it.
void explain_failures(const Job& job, const Fitted& fitted, const Evidence& evidence,
                      Findings& findings) {
  if (!kernels::allow_for_rounding(kernels::Figure{evidence.value, 0, 1}).reliable) {
    findings.add(doubt::kHugeDensity);
    return;
  }
  const Bounds& bounds = fitted.bounds;
  if (!findings.has(Effect::elbo)) {
    if (!std::isfinite(bounds.elbo.value)) {
      findings.add(doubt::kNoDensity);
    } else if (!bounds.elbo.reliable) {
      findings.add(doubt::kNoisyBound, {{"bound", "ELBO"}});
    }
  }
  if (bounds.objective && !bounds.objective->reliable)
    findings.add(doubt::kNoisyBound,
                 {{"bound", fmt::format("{} objective", name(job.options.bound.kind))}});

  if (evidence.reliable || findings.has(Effect::bound_only)) return;
  std::vector<Fact> facts{{"draws", evidence.samples}, {"ess", evidence.ess}};
  if (evidence.method == Evidence::Method::bound) {
    const bool skipped = job.options.method || findings.has(doubt::kOutOfBudget);
    findings.add(skipped ? doubt::kEvidenceSkipped : doubt::kNoEstimate);
  } else if (fitted.latents || fitted.q.distribution().is_discrete()) {
    // Weights over many latent variables can be too low by far more than a bound is.
    facts.emplace_back("pareto_k",
                       evidence.pareto_k ? fmt::format("{:.2f}", *evidence.pareto_k) : "unknown");
    findings.add(doubt::kUnevenWeightsOfLatents, facts);
  } else if (!findings.has(Effect::evidence)) {
    findings.add(job.model.target()->abilities().by_user ? doubt::kUnevenWeightsOfUser
                                                         : doubt::kUnevenWeights,
                 facts);
  }
}

/// The best bound, with the diagnostics of the estimate that it replaces.
Evidence bound_in_place_of(const Evidence& estimate, const Bounds& bounds) {
  const Estimate& best = bounds.iw_bound.value > bounds.elbo.value ? bounds.iw_bound : bounds.elbo;
  return {.value = best.value,
          .standard_error = best.standard_error,
          .pareto_k = estimate.pareto_k,
          .ess = estimate.ess,
          .samples = best.samples,
          .lower_bound = true,
          .method = Evidence::Method::bound};
}

}  // namespace

Fit conclude(const Job& job, Fitted fitted, const Integral& integral, Details details,
             Findings findings) {
  const Abilities able = job.model.target()->abilities();
  Fit fit{.model = job.model.info(), .q = fitted.q};
  fit.posterior = finite_marginals(integral.posterior, able.by_user, findings);
  findings.add(fitted.findings);
  findings.add(integral.findings);
  if (!fitted.tuned.empty()) findings.add(doubt::kTunedParameters);
  if (fitted.convergence.stop != Stop::converged) findings.add(doubt::kNotConverged);
  if (!able.normalised) findings.add(doubt::kUnnormalisedPrior);
  findings.add(details.findings);
  explain_failures(job, fitted, integral.evidence, findings);
  Verdict verdict = findings.judge();

  Bounds& bounds = fitted.bounds;
  fit.log_evidence =
      verdict.bound_only ? bound_in_place_of(integral.evidence, bounds) : integral.evidence;
  fit.log_evidence.standard_error =
      std::hypot(fit.log_evidence.standard_error, details.added_error);
  const auto judged = [](auto figure, bool allowed) {
    figure.reliable = figure.reliable && allowed;
    return figure;
  };
  fit.log_evidence = judged(fit.log_evidence, verdict.evidence);
  fit.elbo = judged(bounds.elbo, verdict.elbo);
  fit.iw_bound = judged(bounds.iw_bound, verdict.other_bounds);
  fit.objective = bounds.objective ? judged(*bounds.objective, verdict.other_bounds) : fit.elbo;
  fit.findings = std::move(verdict.findings);
  fit.warnings = std::move(verdict.warnings);

  fit.stop = fitted.convergence.stop;
  fit.iterations = fitted.convergence.iterations;
  fit.trace = std::move(fitted.convergence.trace);
  fit.k = bounds.k;
  if (bounds.objective) fit.bound = job.options.bound;
  fit.tuned = std::move(fitted.tuned);
  fit.bounds = std::move(bounds.others);
  fit.figures = std::move(details.figures);
  if (fit.log_evidence.reliable)
    fit.figures.insert(fit.figures.end(), integral.figures.begin(), integral.figures.end());
  fit.tables = std::move(details.tables);
  fit.tables.insert(fit.tables.end(), integral.tables.begin(), integral.tables.end());
  fit.notes = std::move(details.notes);
  fit.network = std::move(details.network);
  fit.coverage = job.options.coverage;
  fit.predictive = std::move(details.predictive);
  const Target& target = *job.model.target();
  if (WeightedSample sample = integral.posterior.sample(); !sample.weights.empty()) {
    // Both were thinned with the same random numbers, and so kept the same draws.
    if (target.derives() && target.pointwise() != nullptr)
      sample.unknowns = integral.unknowns.sample().values;
    if (!fit.predictive) fit.predictive = target.predictive(sample);
    fit.sample = std::make_shared<WeightedSample>(std::move(sample));
    summarise_posterior(fit);
  }
  return fit;
}

}  // namespace cuelbo::detail
