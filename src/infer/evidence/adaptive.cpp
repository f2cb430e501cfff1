// The evidence of a density, by importance sampling from a proposal that is made to suit it.
#include "families/discrete.hpp"
#include "infer/common/bounds.hpp"
#include "infer/common/prior_strain.hpp"
#include "infer/evidence/density_draws.hpp"
#include "infer/evidence/methods.hpp"
#include "infer/evidence/mode_search.hpp"
#include "infer/evidence/paired.hpp"
#include "infer/evidence/poisson_limit.hpp"
#include "infer/evidence/student_proposal.hpp"

namespace cuelbo::detail {
namespace {

Integral sample_adapted(Session& session, const Located& density, const Budget& budget,
                        std::uint64_t seed) {
  const Model& model = density.model;
  const Normal& normal = density.normal.value();
  if (const auto shelf = reach_poisson_limit(session, model, normal, seed)) {
    Integral integral = sample_density(session, model, *shelf, budget, seed);
    if (integral.evidence.reliable) return integral;
  }
  return sample_density(session, model, adapt_proposal(session, model, normal, budget, seed),
                        budget, seed);
}

/// It makes the bounds too, if they are awaited.
std::optional<Integral> try_normal(const Job& job, Fitted& fitted, const Located& density) {
  if (!density.may_be_normal) return {};
  std::optional<PairedDraws> pairs =
      sample_pairs(job, density, Budget(density.model, job.options).within(job.session, 0.3),
                   fitted.awaits_bounds);
  if (std::exchange(fitted.awaits_bounds, false))
    fitted.bounds =
        pairs && pairs->bounds ? *pairs->bounds : report_bounds(job, fitted.q.distribution());
  if (!pairs) return {};
  return std::move(pairs->integral);
}

/// From an adapted t, unless a mixture or flow finds mass that the t misses or is surer.
Integral sample_best(const Job& job, const Located& density, const Distribution& q,
                     bool has_better) {
  const std::uint64_t seed = job.options.seed;
  Budget budget(density.model, job.options);
  // Weights that fail this soon have a cause that a later method can remove.
  if (has_better) budget.most_in_doubt = std::min(budget.most, 2 * budget.first);
  budget = budget.within(job.session, has_better ? 0.2 : 0.5);
  if (!density.normal) return sample_density(job.session, density.model, q, budget, seed);
  Integral from_t = sample_adapted(job.session, density, budget, seed);
  if (q.base_parameters().empty()) return from_t;
  Integral from_q = sample_density(job.session, density.model, q, budget, ~seed);
  const Evidence& t = from_t.evidence;
  const Evidence& own = from_q.evidence;
  const bool finds_more =
      own.value - t.value > 4 * std::hypot(own.standard_error, t.standard_error);
  return finds_more || (own.reliable && !t.reliable) ? from_q : from_t;
}

/// `bounded` has the latent variables bounded out, so it gives one more bound. Its posterior stands
/// unless that with them sampled is reliable.
Integral sample_pseudo_marginal(const Job& job, Fitted& fitted, const Model& bounded_model,
                                const Model& sampled, Integral bounded) {
  constexpr double kHopelessGap = 3;
  Bounds& bounds = fitted.bounds;
  bounds.others.push_back(
      {"unknowns integrated", bounded.evidence.value, bounded.evidence.standard_error});
  Budget budget = Budget(sampled, job.options).within(job.session, 0.7);
  if (bounds.iw_bound.value - bounds.elbo.value > kHopelessGap) budget.most = budget.first;
  const Distribution proposal = adapt_proposal(
      job.session, bounded_model, Normal::from(fitted.q.distribution()), budget, job.options.seed);
  Integral integral = sample_density(job.session, sampled, proposal, budget, ~job.options.seed);
  if (integral.evidence.reliable) return integral;
  bounded.evidence = integral.evidence;
  return bounded;
}

/// A missed mode leaves no trace in the weights, so only a search can show that there is none.
void look_for_other_modes(const Job& job, Located& density, Integral& integral) try {
  constexpr double kNegligibleNats = 7;
  const auto has_missed = [&](const Survey& survey) {
    return std::ranges::any_of(survey.modes, [&](const LocalMode& mode) {
      return mode.log_mass > integral.evidence.value - kNegligibleNats &&
             (&mode != survey.modes.data() || is_far(mode, density));
    });
  };
  if (const auto sliced = survey_slices(job, density); sliced && has_missed(*sliced)) {
    density.survey = std::make_shared<Survey>(*sliced);
  } else if (density.model.target()->abilities().concave_unless_strained &&
             are_unstrained(job.model.target()->stated_priors(), integral.posterior.marginals())) {
    return;
  }
  if (has_missed(survey_of(job, density))) integral.findings.add(doubt::kOtherModes);
} catch (const OutOfBudget&) {
  integral.findings.add(doubt::kOutOfBudget);
}

std::optional<Integral> integrate_density(const Job& job, Fitted& fitted) {
  // A handful of weights would give sds near 0.
  constexpr double kLeastEss = 20;
  if (!fitted.density) return {};
  const Model& model = fitted.density->model;

  const Distribution& q = fitted.q.distribution();
  const bool any_shape = is_searchable(fitted) && !model.target()->abilities().log_concave;
  std::optional<Integral> from_normal = try_normal(job, fitted, *fitted.density);
  Integral integral =
      from_normal ? std::move(*from_normal)
                  : sample_best(job, *fitted.density, q,
                                any_shape && !job.options.method && !job.options.max_samples);
  if (any_shape && integral.evidence.reliable) look_for_other_modes(job, *fitted.density, integral);
  if (!integral.evidence.reliable && integral.evidence.ess < kLeastEss)
    summarise_by_normal(job, fitted, integral);
  if (fitted.pseudo_marginal)
    integral =
        sample_pseudo_marginal(job, fitted, model, *fitted.pseudo_marginal, std::move(integral));
  return integral;
}

std::optional<Integral> integrate_choices(const Job& job, Fitted& fitted) {
  const Distribution& q = fitted.q.distribution();
  if (!q.is_discrete()) return {};
  // Flatter than q, whose tails are too light.
  return sample_density(job.session, job.model,
                        with_logits(q, flatten(0.8 * as_vector(q.parameters()))),
                        Budget(job.model, job.options).within(job.session, 0.8), job.options.seed);
}

}  // namespace

const EvidenceMethod kAdaptiveImportance{.name = Evidence::Method::importance,
                                         .integrate = integrate_density};
const EvidenceMethod kFlattenedQ{.name = Evidence::Method::importance,
                                 .integrate = integrate_choices};

}  // namespace cuelbo::detail
