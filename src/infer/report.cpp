#include "infer/report.hpp"

#include <fmt/format.h>

#include <bit>

#include "estimate/importance.hpp"
#include "estimate/pipeline.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kLeastGroups = 32;

/// Whether a quick look is enough.
bool is_settled(const Estimate& e, const Budget& budget) {
  return e.reliable && e.standard_error <= budget.target_error;
}

}  // namespace

/// Sobol draws, because a mean-field q's log weights can have an sd of tens of nats, mostly in
/// quadratic terms that they integrate almost exactly.
Estimate report_elbo(Session& session, const Model& model, const Distribution& q,
                     const Budget& budget, std::uint64_t seed) {
  Request request{{.gradient = Gradient::none,
                   .seed = seed,
                   .sampling = q.noise_rows() > kSobolDimensions ? Sampling::iid : Sampling::rqmc}};
  Index wanted = budget.quick(2048);
  for (int round = 0;; ++round) {
    request.options.samples = static_cast<Index>(std::bit_floor(to_size(wanted)));
    request.stream = stream_for(Purpose::elbo, round);
    Estimate elbo = run_vetted(session, model, q, request);
    if (!std::isfinite(elbo.value)) return elbo;
    wanted = 2 * budget.next(elbo.samples, elbo.standard_error) - 1;
    if (!is_settled(elbo, budget)) wanted = std::max(wanted, budget.quick(8192));
    wanted = std::min(wanted, budget.most);
    if (wanted < 2 * elbo.samples) return elbo;
  }
}

Estimate report_bound(const Job& job, const Distribution& q, const Bound& bound, Purpose purpose,
                      const Budget& budget) {
  const auto run = [&](Index draws, int round) {
    return run_vetted(
        job.session, job.model, q,
        {{bound, Gradient::none, draws, job.options.seed}, stream_for(purpose, round)});
  };
  const Index draws = std::max(budget.first / 2, kLeastGroups * bound.k);
  if (const Index few = std::max<Index>(4096, kLeastGroups * bound.k); 3 * few <= draws) {
    if (Estimate quick = run(few, 1); is_settled(quick, budget)) return quick;
  }
  return run(draws, 0);
}

void add_common_warnings(Fit& fit) {
  if (!fit.tuned.empty()) {
    fit.warnings.emplace_back(
        "The tuned parameters are optimised, not integrated, so this evidence is flattered beside "
        "that of a model with priors on them.");
  }
  if (!fit.converged())
    fit.warnings.emplace_back("The fit did not converge, so the ELBO may be below its maximum.");
}

void set_elbo(Fit& fit, const Estimate& elbo) {
  if (!std::isfinite(elbo.value))
    throw Error(
        "the ELBO is not finite; rescale data that are huge or tiny, or choose milder priors");
  fit.elbo = fit.objective = fit.iw_bound = elbo;
  fit.k = 1;
}

Estimate report_weights(Session& session, Fit& fit, const DrawWeights& draw, const Budget& budget,
                        Index k, bool refines) {
  constexpr Index kMostAtOnce = 4096;
  std::vector<double> log_weights;
  for (Index wanted = std::max(budget.first, kLeastGroups * k); size_of(log_weights) < wanted;) {
    while (size_of(log_weights) < wanted) {
      const std::vector<double> more = draw(std::min(wanted - size_of(log_weights), kMostAtOnce));
      log_weights.insert(log_weights.end(), more.begin(), more.end());
      session.advance(size_of(more));
    }
    if (!as_vector(log_weights).allFinite())
      throw Error(
          "a log weight is not finite; rescale data that are huge or tiny, or choose milder "
          "priors");
    fit.log_evidence = summarise_weights(log_weights);
    if (refines && is_promising(fit.log_evidence)) wanted = budget.next(fit.log_evidence);
  }
  fit.k = k;
  fit.iw_bound = bound_of_weights(log_weights, k);
  return bound_of_weights(log_weights, 1);
}

void fall_back_on_bound(Fit& fit, std::string_view reason) {
  const Estimate& bound = fit.iw_bound.value > fit.elbo.value ? fit.iw_bound : fit.elbo;
  Evidence& evidence = fit.log_evidence;
  evidence = {bound.value,  bound.standard_error, evidence.pareto_k,
              evidence.ess, bound.samples,        false,
              true};
  fit.warnings.push_back(
      fmt::format("{}, so the log evidence shown is only a lower bound.", reason));
}

void fall_back_if_unreliable(Fit& fit) {
  const Evidence& e = fit.log_evidence;
  if (e.reliable || e.lower_bound) return;
  std::erase_if(fit.warnings, [](const std::string& warning) {
    return warning.starts_with(kUnreliableEvidence);
  });
  fall_back_on_bound(
      fit, fmt::format("Importance sampling cannot be trusted here ({} draws are worth {:.0f}{})",
                       e.samples, e.ess,
                       e.pareto_k ? fmt::format(", with k-hat {:.2f}", *e.pareto_k) : ""));
}

void refuse_choices_of_q(const Model& model, const FitOptions& options, bool takes_batches) {
  const char* given = options.family || options.family_size != 0  ? "family"
                      : options.start                             ? "start"
                      : options.bound.kind != Bound::Kind::elbo   ? "bound"
                      : options.optimiser != Optimiser::automatic ? "optimiser"
                      : options.batch_rows != 0 && !takes_batches ? "batch_rows"
                                                                  : nullptr;
  if (given == nullptr) return;
  throw InputError(fmt::format("{} is fitted by a method of its own, and takes no {}",
                               model.info().call, given));
}

}  // namespace cuelbo::detail
