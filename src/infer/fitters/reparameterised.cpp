// Fits a continuous q to a density, by the gradient of its reparameterised draws.
#include <fmt/format.h>

#include "base/limits.hpp"
#include "base/require.hpp"
#include "estimate/pipeline.hpp"
#include "infer/common/bounds.hpp"
#include "infer/fitters/fitters.hpp"
#include "infer/fitters/newton.hpp"
#include "infer/fitters/optimise.hpp"

namespace cuelbo::detail {
namespace {

Family family_of(const Model& model, const FitOptions& options) {
  return options.family.value_or(model.dim() <= kMostFullRank ? Family::full_rank
                                                              : Family::mean_field);
}

bool lbfgs_applies(const Model& model, Family family, const FitOptions& options) {
  const FamilyTraits& traits = traits_of(family);
  return traits.base == BaseForm::normal && traits.scale != ScaleForm::low_rank &&
         options.bound.kind == Bound::Kind::elbo && options.batch_rows == 0 &&
         model.target()->abilities().gradient;
}

void check_reparameterised(const Model& model, const FitOptions& options) {
  take_options(model, options,
               {OptionGroup::family, OptionGroup::start, OptionGroup::bound, OptionGroup::optimiser,
                OptionGroup::minibatches});
  const Family family = family_of(model, options);
  if (model.dim() > kMaxFittedUnknowns &&
      (family != Family::mean_field || !model.target()->abilities().by_user)) {
    throw InputError(fmt::format(
        "fit takes up to {} unknowns{}, but {} has {}", kMaxFittedUnknowns,
        family == Family::mean_field ? " in a built-in model" : " in any family but meanfield",
        model.info().call, model.dim()));
  }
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

struct Optimised {
  Optimum optimum;
  /// The evidence needs the posterior's correlations whatever the family.
  std::optional<Normal> correlated{};
  bool by_newton = false;  ///< Whether Newton's steps found that.
  std::optional<Estimate> elbo{};
};

bool uses_adam(const Job& job, Family family) {
  return job.options.optimiser == Optimiser::adam || !lbfgs_applies(job.model, family, job.options);
}

Normal start_of(const Guess& guess, const FitOptions& options) {
  if (options.start) return Normal::from(options.start->distribution());
  const Index dim = size_of(guess.mean);
  if (guess.cholesky.empty())
    return {as_vector(guess.mean), Guess::kColdSd * Matrix::Identity(dim, dim)};
  return {as_vector(guess.mean), as_rows(guess.cholesky, dim)};
}

/// Independent normals, at a cost that is linear in the unknowns.
Optimised optimise_vast(Session& session, Model model, const FitOptions& options) {
  const Job job{session, model, options};
  Distribution start =
      options.start ? options.start->distribution()
                    : Approximation::mean_field(density_of(model).guess(session.backend()).mean,
                                                std::vector(model.dim(), Guess::kColdSd))
                          .distribution();
  if (start.family() != Family::mean_field)
    start = options.start.value().convert(Family::mean_field).distribution();
  if (!options.start && model.target()->abilities().gradient && options.batch_rows == 0) {
    const FitOptions unlimited{.seed = options.seed};
    const Candidate warm = warm_up({session, model, unlimited}, std::move(start));
    start = warm.q;
    model = model.with_tuned(warm.tuned);
  }
  const Matrix own_scales;
  return {uses_adam(job, Family::mean_field) ? run_adam(job, std::move(start), own_scales)
                                             : maximise_elbo(job, std::move(start), own_scales)};
}

/// The full-rank ELBO fit comes first where it is affordable, and every other fit starts from it.
Optimised optimise(Session& session, Model model, const FitOptions& options, Family family) {
  const Backend::Range range(session.backend(), "cuelbo optimise");
  const Job job{session, model, options};
  if (is_vast(model) && family == Family::mean_field) return optimise_vast(session, model, options);
  const bool adam = uses_adam(job, family);
  // A softplus or a symmetric root gives the same distributions as its plainer twin.
  const Family plain = family == Family::softplus    ? Family::mean_field
                       : family == Family::symmetric ? Family::full_rank
                                                     : family;
  const bool small = job.model.dim() <= kMostFullRank;
  const bool direct =
      plain == Family::full_rank && (!adam || options.bound.kind == Bound::Kind::elbo);
  std::optional<NewtonFit> newton;
  if (!options.start && options.batch_rows == 0 && options.optimiser != Optimiser::lbfgs)
    newton = fit_by_newton(job, adam ? std::nullopt : std::optional(plain));
  const bool by_newton = newton && newton->converged;
  if (newton && newton->optimum) {
    Optimum& optimum = *newton->optimum;
    if (family != plain) optimum.q = Normal::from(optimum.q).convert(family);
    return {std::move(optimum), std::move(newton->correlated), by_newton, newton->elbo};
  }
  const bool prefit = small && !direct && options.batch_rows == 0 && !by_newton;

  const Guess guess =
      options.start || newton ? Guess{} : density_of(model).guess(session.backend());
  Normal correlated = newton ? newton->correlated : start_of(guess, options);
  const FitOptions unlimited{.seed = options.seed};
  if (!guess.informed && model.target()->abilities().gradient && options.batch_rows == 0) {
    const Candidate warm =
        warm_up({session, model, unlimited}, correlated.convert(Family::mean_field));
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

  if ((direct && !by_newton) || !informed) correlated = Normal::from(optimum.q);
  // Nearer the posterior's mean than its mode is.
  if (!prefit && !by_newton && is_linear(options.bound.kind))
    correlated.mean = as_vector(optimum.q.centre());
  if (family != plain) optimum.q = Normal::from(optimum.q).convert(family);
  return {std::move(optimum), std::move(correlated), by_newton};
}

/// Beside a wall, every normal has an ELBO of minus infinity, and so none is best. The start then
/// stands for q, provided that some of its draws have a density for the evidence to begin from.
Optimised optimise_unless_walled(const Job& job, Family family) try {
  return optimise(job.session, job.model, job.options, family);
} catch (const NoStart&) {
  if (is_vast(job.model)) throw;
  const Normal start = start_of(density_of(job.model).guess(job.session.backend()), job.options);
  const Distribution q = start.convert(family, job.options.family_size);
  bool has_density = false;
  visit_draws(job.session, job.model, q,
              {{.gradient = Gradient::none, .samples = 4096, .seed = job.options.seed}},
              [&](const WeightedDraws& chunk) {
                has_density = has_density || as_vector(chunk.log_weights).array().isFinite().any();
              });
  if (!has_density) throw;
  return {.optimum = Optimum{Candidate{q, job.model.tuned()}, {.stop = Stop::stalled}},
          .correlated = start};
}

/// The root mean square of the differences between log weights in the session's precision and in
/// f64, on the same draws.
double rounding_error(const Job& job, const Distribution& q) {
  constexpr Index kDraws = 64;
  const auto log_weights = [&](Session& on) {
    Vector all;
    visit_draws(on, job.model, q,
                {{.gradient = Gradient::none, .samples = kDraws, .seed = job.options.seed}},
                [&](const WeightedDraws& chunk) { all = as_vector(chunk.log_weights); });
    return all;
  };
  Session exact(make_host_backend());
  const Vector rounded = log_weights(job.session);
  const Vector truth = log_weights(exact);
  // Draws of no weight in both agree.
  return (rounded.array() == truth.array()).select(0, rounded - truth).norm() / std::sqrt(kDraws);
}

Fitted fit_reparameterised(const Job& given) {
  constexpr double kHarmlessRounding = 0.01;
  const Family family = family_of(given.model, given.options);
  auto [optimum, correlated, by_newton, elbo] = optimise_unless_walled(given, family);
  const Model model = given.model.with_tuned(optimum.tuned);
  const Job job{given.session, model, given.options};

  Fitted fitted{.q = share(optimum.q), .tuned = model.tuned(), .convergence = optimum.convergence};
  // A mixture or a flow may find what a normal misses.
  const bool may_be_normal = by_newton && optimum.q.base_parameters().empty();
  fitted.awaits_bounds =
      may_be_normal && family == Family::full_rank && !uses_adam(job, family) &&
      job.options.method.value_or(Evidence::Method::importance) == Evidence::Method::importance;
  if (!fitted.awaits_bounds) fitted.bounds = report_bounds(job, optimum.q, elbo);
  double nats = 0;
  // A callback is in double whatever the context's precision.
  if (job.session.backend().single() && !model.target()->abilities().calls_back) {
    nats = rounding_error(job, correlated ? correlated->convert(Family::full_rank) : optimum.q);
    if (!(nats <= kHarmlessRounding)) fitted.findings.add(doubt::kRounding, {{"nats", nats}});
  }
  fitted.density = Located{.model = model,
                           .mean = correlated ? correlated->mean : as_vector(optimum.q.centre()),
                           .sds = correlated ? Vector(correlated->factor.rowwise().blueNorm())
                                             : as_vector(fitted.q.sd()),
                           .normal = correlated,
                           .may_be_normal = may_be_normal,
                           .rounding = nats};
  return fitted;
}

}  // namespace

constexpr Fitter kReparameterised{
    .applies = [](const Model& model,
                  const FitOptions& /*options*/) { return model.target()->density() != nullptr; },
    .check = check_reparameterised,
    .fit = fit_reparameterised};

}  // namespace cuelbo::detail
