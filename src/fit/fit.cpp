#include "cuelbo/fit.hpp"

#include <fmt/format.h>

#include <bit>

#include "estimate/pipeline.hpp"
#include "fit/evidence.hpp"
#include "fit/optimise.hpp"
#include "fit/proposal.hpp"
#include "require.hpp"

namespace cuelbo {
namespace detail {
namespace {

constexpr std::size_t kMaxUnknowns = 2048;
constexpr std::size_t kMaxFullRankByDefault = 200;

void check(const Model& model, const FitOptions& options) {
  if (model.dim() > kMaxUnknowns) {
    throw InputError(fmt::format("fit takes up to {} unknowns, but {} has {}", kMaxUnknowns,
                                 model.info().call, model.dim()));
  }
  if (options.start && options.start->dim() != model.dim()) {
    throw InputError(fmt::format("the start has {} dimensions, but {} has {}", options.start->dim(),
                                 model.info().call, model.dim()));
  }
  require_between("max_iterations", options.max_iterations, 0, 1'000'000);
  require_between<Index>("k", options.k, 1, Index{1} << 16);
  require_between("target_error", options.target_error, 1e-6, 1e6);
  if (options.max_samples) {
    require_between<Index>("max_samples", *options.max_samples, 1024, Index{1} << 24);
  }
}

Normal starting_point(const Model& model, const FitOptions& options) {
  if (options.start) {
    return Normal::from(dynamic_cast<const LocationScale&>(options.start->distribution()));
  }
  const Guess guess = model.target()->guess();
  return {as_vector(guess.mean), as_rows(guess.cholesky, size_of(guess.mean))};
}

/// Sobol draws, because a mean-field q's log weights can have an sd of tens of nats, mostly in
/// quadratic terms that they integrate almost exactly.
Estimate report_elbo(Session& session, const Model& model, const Distribution& q,
                     const Budget& budget, std::uint64_t seed) {
  Request request{{.gradient = Gradient::none, .seed = seed, .sampling = Sampling::rqmc}};
  Index wanted = std::min<Index>(budget.first, 8192);
  for (int round = 0;; ++round) {
    request.options.samples = static_cast<Index>(std::bit_floor(to_size(wanted)));
    request.stream = stream_for(Purpose::elbo, round);
    Estimate elbo =
        require_finite(run_pipeline(session, model, q, request), session.backend().precision());
    wanted = 2 * budget.next(elbo.samples, elbo.standard_error) - 1;
    wanted = std::min(wanted, budget.most);
    if (wanted < 2 * elbo.samples) return elbo;
  }
}

Estimate report_iw_bound(Session& session, const Model& model, const Distribution& q,
                         const Budget& budget, const FitOptions& options) {
  constexpr Index kLeastGroups = 32;
  const Request request{{.bound = Bound::importance_weighted(options.k),
                         .gradient = Gradient::none,
                         .samples = std::max(budget.first / 2, kLeastGroups * options.k),
                         .seed = options.seed},
                        stream_for(Purpose::iw_bound)};
  return require_finite(run_pipeline(session, model, q, request), session.backend().precision());
}

void add_warnings(Fit& fit, const Budget& budget, double rounding) {
  constexpr double kHarmlessRounding = 0.01;
  Evidence& evidence = fit.log_evidence;
  if (!fit.converged()) {
    fit.warnings.emplace_back("The fit did not converge, so the ELBO may be below its maximum.");
  }
  if (!fit.elbo.reliable) {
    fit.warnings.emplace_back(
        "A few draws dominate the ELBO, so its standard error may be too small.");
  }
  if (!evidence.reliable) {
    fit.warnings.push_back(fmt::format(
        "The log evidence and posterior summary are unreliable: the posterior is far from normal, "
        "and {} draws are worth only {:.0f}. The evidence may be too low. A smaller prior_scale or "
        "fewer predictors usually helps.",
        evidence.samples, evidence.ess));
  } else if (evidence.standard_error > 3 * budget.target_error) {
    fit.warnings.push_back(
        fmt::format("The log evidence missed its target error of {} within {} draws.",
                    budget.target_error, evidence.samples));
  }
  if (!(rounding <= kHarmlessRounding)) {
    evidence.reliable = fit.elbo.reliable = fit.iw_bound.reliable = false;
    fit.warnings.push_back(fmt::format(
        "Rounding in f32 moves this model's log density by {:.2g} nat. Use f64.", rounding));
  }
}

}  // namespace
}  // namespace detail

Fit fit(Context& context, const Model& model, const FitOptions& options) {
  using namespace detail;
  check(model, options);
  Session& session = context.session();
  const bool small = model.dim() <= kMaxFullRankByDefault;
  const Family family = options.family.value_or(small ? Family::full_rank : Family::mean_field);

  // The evidence needs the posterior's correlations whatever the family, and so does the search for
  // a mean-field q's mean.
  Optimum optimum{starting_point(model, options)};
  if (small || family == Family::full_rank) {
    optimum = maximise_elbo(session, model, Family::full_rank, optimum.q, {}, options);
  }
  Normal correlated = optimum.q;
  if (family == Family::mean_field) {
    optimum = maximise_elbo(session, model, family, correlated.nearest_independent(),
                            correlated.factor, options);
    if (!small) correlated.mean = optimum.q.mean;  // nearer the posterior's mean than the mode is
  }

  Fit result{model.info(), Approximation(std::make_shared<LocationScale>(optimum.q.as(family)))};
  result.stop = optimum.stop;
  result.iterations = static_cast<int>(optimum.trace.size()) - 1;
  result.trace = std::move(optimum.trace);

  const Budget budget(*model.target(), options);
  const Distribution& q = result.q.distribution();
  result.elbo = report_elbo(session, model, q, budget, options.seed);
  result.k = options.k;
  result.iw_bound = report_iw_bound(session, model, q, budget, options);
  Posterior posterior = sample_posterior(
      session, model, adapt_proposal(session, model, correlated, budget, options.seed), budget,
      options.seed);
  result.log_evidence = posterior.evidence;
  result.posterior = std::move(posterior.marginals);

  const bool single = session.backend().single();
  add_warnings(
      result, budget,
      single ? rounding_error(session, model, correlated.as(Family::full_rank), options.seed) : 0);
  return result;
}

}  // namespace cuelbo
