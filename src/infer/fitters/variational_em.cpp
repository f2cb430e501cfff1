#include "infer/fitters/variational_em.hpp"

#include <fmt/format.h>

#include "cuelbo/error.hpp"
#include "infer/common/bounds.hpp"
#include "infer/fitters/fitters.hpp"
#include "infer/fitters/optimise.hpp"

namespace cuelbo::detail {
namespace {

/// The M step: the best q of the unknowns for a density, from the last one.
using Maximise = std::function<Optimum(const Model& density, const Distribution& q, int turn)>;

Optimum alternate(const Session& session, ConditionalQ& conditional, Distribution start,
                  const Maximise& maximise) {
  constexpr int kMostTurns = 50;
  constexpr double kSmallGain = 0.002;
  Optimum optimum{{std::move(start), {}}};
  for (int turn = 0; turn < kMostTurns && !(turn > 0 && is_half_spent(session)); ++turn) {
    if (conditional.improve(optimum.q) < kSmallGain && turn > 0) return optimum;
    optimum = maximise(conditional.density(), optimum.q, turn);
  }
  optimum.convergence.stop = Stop::iteration_limit;
  return optimum;
}

/// Where the last fit starts. It ignores max_iterations, which is for that fit.
Optimum first_turns(const Job& job, LocalQ& latents) {
  if (job.options.start) return {{job.options.start->distribution(), {}}};
  const Guess guess = latents.start();
  const Distribution start = Approximation::full_rank(guess.mean, guess.cholesky).distribution();
  if (guess.informed) return {{start, {}}};
  const FitOptions unlimited{.seed = job.options.seed};
  return alternate(
      job.session, latents, start, [&](const Model& density, const Distribution& q, int turn) {
        const Job own{job.session, density, unlimited};
        const Distribution warm =
            turn == 0 ? warm_up(own, Normal::from(q).convert(Family::mean_field)).q : q;
        return Optimum{
            {density.dim() > kMostFullRank ? warm : fit_full_rank(own, Normal::from(warm)).q, {}}};
      });
}

/// Lists the alternative's bound, and makes it the fit's if it is wanted or clearly the best.
void try_alternative(const Job& given, Alternative& alternative, const Matrix& shape,
                     Fitted& fitted) {
  constexpr double kClearGain = 0.05;
  given.session.begin("fitting another form of the latents");
  const Optimum optimum =
      alternate(given.session, *alternative.conditional, alternative.start,
                [&](const Model& density, const Distribution& q, int /*turn*/) {
                  return maximise_elbo({given.session, density, given.options}, q, shape);
                });
  const Model density = alternative.conditional->density();
  const Job job{given.session, density, given.options};
  Budget budget = Budget(density, job.options).within(job.session, 0.1);
  if (!alternative.wanted) budget.most = budget.first = budget.quick(2048);
  const Estimate elbo = report_elbo(job, optimum.q, budget);

  Bounds& bounds = fitted.bounds;
  bounds.others.push_back({alternative.conditional->name(), elbo.value, elbo.standard_error});
  const bool wins =
      !bounds.objective && fitted.q.distribution().is_normal() &&
      elbo.value - bounds.elbo.value >
          4 * std::hypot(elbo.standard_error, bounds.elbo.standard_error) + kClearGain;
  if (!alternative.wanted && !wins) return;
  fitted.q = share(optimum.q);
  bounds.elbo = elbo;
  bounds.iw_bound = report_iw_bound(job, optimum.q, budget);
  bounds.form = bounds.others.back().name;
  const Stop before = std::exchange(fitted.convergence, optimum.convergence).stop;
  if (before != Stop::converged) fitted.convergence.stop = before;
}

void check_local(const Model& model, const FitOptions& options) {
  if (model.target()->density() != nullptr) return kReparameterised.check(model, options);
  take_options(model, options);
  if (options.family.value_or(Family::full_rank) == Family::full_rank ||
      options.family == Family::mean_field)
    return;
  throw InputError(fmt::format("{} takes no family but meanfield or fullrank", model.info().call));
}

Fitted fit_local(const Job& job) {
  std::shared_ptr<LocalQ> latents = job.model.target()->offers<LocalLatents>()->localise(job);
  const Optimum first = first_turns(job, *latents);
  latents->calibrate(first.q);
  FitOptions options = job.options;
  options.start = share(first.q);
  Fitted fitted = kReparameterised.fit({job.session, latents->density(), options});
  if (fitted.convergence.stop == Stop::converged) fitted.convergence.stop = first.convergence.stop;

  const Distribution q = fitted.q.distribution();
  Bounds& bounds = fitted.bounds;
  if (const std::optional<Model> sampled = latents->pseudo_marginal(options.seed)) {
    bounds.iw_bound = report_iw_bound({job.session, *sampled, options}, q,
                                      Budget(*sampled, options).within(job.session, 0.1));
    fitted.pseudo_marginal = latents->pseudo_marginal(~options.seed);
  }
  bounds.form = latents->name();
  if (!bounds.form.empty())
    bounds.others.push_back({bounds.form, bounds.elbo.value, bounds.elbo.standard_error});
  for (Alternative& alternative : latents->alternatives(q)) {
    if (alternative.wanted || (job.is_shown && !is_half_spent(job.session)))
      try_alternative(job, alternative, Normal::from(q).factor, fitted);
  }
  fitted.latents = std::move(latents);
  return fitted;
}

}  // namespace

const Fitter kVariationalEm{
    .applies = target_offers<LocalLatents>, .check = check_local, .fit = fit_local};

}  // namespace cuelbo::detail
