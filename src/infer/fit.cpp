#include "cuelbo/fit.hpp"

#include <fmt/format.h>

#include "base/limits.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "core/dispatcher.hpp"
#include "estimate/pipeline.hpp"
#include "infer/evidence/evidence.hpp"
#include "infer/evidence/poisson_limit.hpp"
#include "infer/evidence/proposal.hpp"
#include "infer/fit_on.hpp"
#include "infer/fitters/discrete_fit.hpp"
#include "infer/fitters/optimise.hpp"
#include "infer/prior_conflict.hpp"
#include "infer/report.hpp"

namespace cuelbo {
namespace detail {
namespace {

constexpr std::size_t kMaxFullRankByDefault = 200;

bool lbfgs_applies(const Model& model, Family family, const FitOptions& options) {
  const FamilyTraits& traits = traits_of(family);
  return traits.base == BaseForm::normal && traits.scale != ScaleForm::low_rank &&
         options.bound.kind == Bound::Kind::elbo && options.batch_rows == 0 &&
         model.target()->abilities().gradient;
}

void check(const Model& model, Family family, const FitOptions& options) {
  require_few_unknowns(model);
  if (options.start && options.start->dim() != model.dim()) {
    throw InputError(fmt::format("the start has {} dimensions, but {} has {}", options.start->dim(),
                                 model.info().call, model.dim()));
  }
  Distribution::checked_size(family, static_cast<Index>(model.dim()), options.family_size);
  if (options.optimiser == Optimiser::lbfgs && !lbfgs_applies(model, family, options)) {
    throw InputError(
        "lbfgs fits the ELBO of a normal family other than lowrank, on all the rows, with the "
        "model's gradient; use adam");
  }
  require_between<Index>("the bound's k", options.bound.k, 1, Index{1} << 16);
  make_recipe(
      {.bound = options.bound, .gradient = Gradient::none, .batch_rows = options.batch_rows},
      *model.target(), Approximation::mean_field(model.dim()).distribution());
}

void check_limits(const Model& model, const FitOptions& options) {
  if (options.predict && !model.target()->predicts())
    throw InputError("only a gp or an mlp predicts new rows");
  const TrainingOptions& t = options.training;
  if ((t.rate || t.round_steps || t.gradient || t.warm_up || t.validation ||
       !t.checkpoint.empty()) &&
      !model.target()->abilities().trains)
    throw InputError("only a vae or an mlp takes the options of training");
  require_between("coverage", options.coverage, 0.01, 0.9999);
  require_between("max_iterations", options.max_iterations.value_or(0), 0, 1'000'000);
  require_between<Index>("k", options.k, 1, Index{1} << 16);
  require_between("target_error", options.target_error, 1e-6, 1e6);
  if (options.max_samples) {
    require_between<Index>("max_samples", *options.max_samples, 1024, Index{1} << 24);
  }
}

struct Optimised {
  Optimum optimum;
  /// The evidence needs the posterior's correlations whatever the family.
  Normal correlated;
};

/// The full-rank ELBO fit comes first where it is affordable, and every other fit starts from it.
Optimised optimise(Session& session, Model model, const FitOptions& options, Family family) {
  const Backend::Range range(session.backend(), "cuelbo optimise");
  const Job job{session, model, options};
  const bool adam = options.optimiser == Optimiser::adam || !lbfgs_applies(model, family, options);
  // A softplus or a symmetric root gives the same distributions as its plainer twin.
  const Family plain = family == Family::softplus    ? Family::mean_field
                       : family == Family::symmetric ? Family::full_rank
                                                     : family;
  const bool small = job.model.dim() <= kMaxFullRankByDefault;
  const bool direct =
      plain == Family::full_rank && (!adam || options.bound.kind == Bound::Kind::elbo);
  const bool prefit = small && !direct && options.batch_rows == 0;

  const Guess guess = options.start ? Guess{} : model.target()->guess();
  Normal correlated =
      options.start ? Normal::from(options.start->distribution())
                    : Normal{as_vector(guess.mean), as_rows(guess.cholesky, size_of(guess.mean))};
  const FitOptions unlimited{.seed = options.seed};
  if (!guess.informed && model.target()->abilities().gradient && options.batch_rows == 0) {
    const Candidate warm = warm_up({session, model, unlimited}, correlated);
    correlated = Normal::from(warm.q);
    model = model.with_tuned(warm.tuned);
  }
  if (prefit) {
    const Optimum first = fit_full_rank({session, model, unlimited}, correlated);
    correlated = Normal::from(first.q);
    model = model.with_tuned(first.tuned);
  }
  const bool informed = prefit || guess.informed;
  const Matrix shape = informed ? correlated.factor : Matrix();
  const bool resumes = options.start && options.start->family() == plain &&
                       options.start->size() ==
                           Distribution::checked_size(plain, correlated.dim(), options.family_size);
  Distribution start = resumes                    ? options.start->distribution()
                       : plain == Family::mixture ? start_mixture(job, correlated)
                                                  : correlated.convert(plain, options.family_size);
  Optimum optimum =
      adam ? run_adam(job, std::move(start), shape) : maximise_elbo(job, std::move(start), shape);

  if (direct || !informed) correlated = Normal::from(optimum.q);
  // Nearer the posterior's mean than its mode is.
  if (!prefit && is_linear(options.bound.kind)) correlated.mean = as_vector(optimum.q.centre());
  if (family != plain) optimum.q = Normal::from(optimum.q).convert(family);
  return {std::move(optimum), std::move(correlated)};
}

/// From a proposal that is adapted to the posterior, starting from a normal.
Posterior sample_adapted(const Job& job, const Normal& start, const Budget& budget) {
  const std::uint64_t seed = job.options.seed;
  if (const auto shelf = reach_poisson_limit(job.session, job.model, start, seed)) {
    Posterior posterior = sample_posterior(job.session, job.model, *shelf, budget, seed);
    if (posterior.evidence.reliable) return posterior;
  }
  return sample_posterior(job.session, job.model,
                          adapt_proposal(job.session, job.model, start, budget, seed), budget,
                          seed);
}

/// From an adapted t, unless a mixture or flow finds mass that the t misses or is surer.
Posterior report_posterior(const Job& job, const Optimised& fitted, const Budget& budget) {
  const Backend::Range range(job.session.backend(), "cuelbo evidence");
  const std::uint64_t seed = job.options.seed;
  Posterior from_t = sample_adapted(job, fitted.correlated, budget);
  const Distribution& q = fitted.optimum.q;
  if (q.base_parameters().empty()) return from_t;
  Posterior from_q = sample_posterior(job.session, job.model, q, budget, ~seed);
  const Evidence& t = from_t.evidence;
  const Evidence& own = from_q.evidence;
  const bool finds_more =
      own.value - t.value > 4 * std::hypot(own.standard_error, t.standard_error);
  return finds_more || (own.reliable && !t.reliable) ? from_q : from_t;
}

void add_warnings(Fit& fit, const Budget& budget, double rounding, const Abilities& able,
                  const Posterior& posterior) {
  constexpr double kHarmlessRounding = 0.01;
  Evidence& evidence = fit.log_evidence;

  fit.warnings = posterior.warnings;
  if (!kernels::allow_for_rounding(Estimate{evidence.value, 0, true, 0, {}}).reliable) {
    fit.warnings.emplace_back(
        "The log density is too large for a double to keep its digits. The priors are probably far "
        "from the data's scale.");
    return;
  }
  add_common_warnings(fit);
  if (!std::isfinite(fit.elbo.value) || posterior.has_boundary) {
    fit.elbo.reliable = false;
    if (fit.bound.kind == Bound::Kind::elbo) fit.objective.reliable = false;
    fit.warnings.emplace_back(
        "The true ELBO is minus infinity, because q draws where the model has no density. The log "
        "evidence "
        "counts those draws as zero weights. Transform the unknowns so that every value is "
        "allowed.");
  } else if (!fit.elbo.reliable) {
    fit.warnings.emplace_back(
        "A few draws dominate the ELBO, so its standard error may be too small.");
  }
  if (!able.normalised) {
    evidence.reliable = false;
    fit.warnings.emplace_back(
        "The prior is not normalised, so the log evidence is off by an unknown constant.");
  } else if (!evidence.reliable && !posterior.has_faults) {
    fit.warnings.push_back(fmt::format(
        "{}: the posterior is far from normal, "
        "and {} draws are worth only {:.0f}. The evidence may be too low. {}",
        kUnreliableEvidence, evidence.samples, evidence.ess,
        able.by_user
            ? "Another parameterisation, such as a non-centred one, or the flow or mixture "
              "family may help."
            : "A smaller prior_scale or fewer predictors usually helps."));
  } else if (evidence.standard_error > 3 * budget.target_error) {
    fit.warnings.push_back(
        fmt::format("The log evidence missed its target error of {} within {} draws.",
                    budget.target_error, evidence.samples));
  }
  if (!(rounding <= kHarmlessRounding)) {
    evidence.reliable = fit.elbo.reliable = fit.iw_bound.reliable = fit.objective.reliable = false;
    fit.warnings.push_back(fmt::format(
        "Rounding in f32 moves this model's log density by {:.2g} nat. Use f64.", rounding));
  }
}

Fit fit_and_check_priors(Session& session, const Model& model, const FitOptions& options) {
  Fit fit = fit_on(session, model, options);
  const std::vector<std::string> conflicts =
      describe_prior_conflicts(session, model, fit.posterior);
  fit.warnings.insert(fit.warnings.begin(), conflicts.begin(), conflicts.end());
  return fit;
}

}  // namespace
}  // namespace detail

Fit fit(Context& context, const Model& model, const FitOptions& options) {
  detail::check_limits(model, options);
  return context.dispatcher().run([&] { return model.target()->fit_workload(options); },
                                  [&](detail::Session& session) {
                                    return detail::fit_and_check_priors(session, model, options);
                                  });
}

const Table& Fit::table(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const NamedTable& own : tables) {
    if (own.name == name) return own.table;
    names.push_back(own.name);
  }
  if (names.empty()) throw InputError(fmt::format("the fit of {} has no tables", model.call));
  throw InputError(fmt::format("the fit has no table {}{}", detail::in_quotes(name),
                               detail::suggest(name, names)));
}

Fit detail::fit_on(Session& session, const Model& model, const FitOptions& options) {
  check_limits(model, options);
  const Backend::Range range(session.backend(), "cuelbo fit");
  session.begin("optimising");
  if (std::optional<Fit> own = model.target()->fit_itself(session, model, options))
    return std::move(*own);
  if (const std::optional<Distribution> start = discrete_start(model, options))
    return fit_discrete(session, model, *start, options);
  return fit_continuous(session, model, options);
}

void detail::require_few_unknowns(const Model& model) {
  if (model.dim() <= kMaxFittedUnknowns) return;
  throw InputError(fmt::format("fit takes up to {} unknowns, but {} has {}", kMaxFittedUnknowns,
                               model.info().call, model.dim()));
}

Fit detail::fit_continuous(Session& session, const Model& model, const FitOptions& options) {
  const Family family = options.family.value_or(
      model.dim() <= kMaxFullRankByDefault ? Family::full_rank : Family::mean_field);
  check(model, family, options);

  const Optimised fitted = optimise(session, model, options, family);
  const Distribution& q = fitted.optimum.q;
  const Model tuned = model.with_tuned(fitted.optimum.tuned);
  const Job job{session, tuned, options};

  Fit result{model.info(), make_approximation(family, q.dim(), q.size(), q.parameters()),
             fitted.optimum.stop, fitted.optimum.iterations, fitted.optimum.trace};
  result.tuned = tuned.tuned();
  const Budget budget(*model.target(), options);
  session.begin("estimating bounds");
  result.elbo = report_elbo(session, tuned, q, budget, options.seed);
  result.k = options.k;
  result.iw_bound =
      report_bound(job, q, Bound::importance_weighted(options.k), Purpose::iw_bound, budget);
  result.bound = options.bound;
  result.objective = options.bound.kind == Bound::Kind::elbo
                         ? result.elbo
                         : report_bound(job, q, options.bound, Purpose::objective, budget);
  session.begin("estimating the evidence");
  Posterior posterior = report_posterior(job, fitted, budget);
  if (!posterior.evidence.reliable)
    fall_back_on_normal(session, tuned, fitted.correlated.convert(Family::full_rank), options.seed,
                        posterior);
  result.log_evidence = posterior.evidence;
  result.posterior = std::move(posterior.marginals);

  // A callback is in double whatever the context's precision.
  const Abilities able = model.target()->abilities();
  const bool rounds = session.backend().single() && !able.calls_back;
  add_warnings(result, budget,
               rounds ? rounding_error(session, tuned, fitted.correlated.convert(Family::full_rank),
                                       options.seed)
                      : 0,
               able, posterior);
  return result;
}

}  // namespace cuelbo
