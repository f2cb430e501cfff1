#include "sweep/report.hpp"

#include <algorithm>
#include <set>

#include "infer/evidence_kind.hpp"
#include "infer/prior_conflict.hpp"
#include "sweep/averager.hpp"
#include "sweep/swept_rows.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::size_t kMostNamed = 100;

void count_failed_and_unreliable(const ScoredModels& scored, const Ranking& ranking, Sweep& sweep,
                                 Findings& findings) {
  constexpr double kNegligibleShare = 0.01;
  const auto count_and_name = [&](ModelStatus status) {
    const auto has_status = [status](const Score& score) { return score.status() == status; };
    const auto count = static_cast<Index>(ranking.census().of(status));
    if (count == 0) return count;
    std::ranges::move(
        SweptRows(scored, ranking, false).of(ranking.order().first_where(has_status, kMostNamed)),
        std::back_inserter(sweep.troubled));
    return count;
  };
  sweep.failed = count_and_name(ModelStatus::failed);
  sweep.unreliable = count_and_name(ModelStatus::unreliable);
  std::ranges::sort(sweep.troubled, {}, &SweptModel::rank);
  if (sweep.failed > 0) {
    findings.add(sweep.ranked ? doubt::kFailedRankedModels : doubt::kFailedModels,
                 {{"count", sweep.failed}, {"models", sweep.evaluated}});
  }
  if (sweep.unreliable > 0) {
    const double doubtful = ranking.probability_where(
        [](const ScoredModel& model) { return model.score.status() != ModelStatus::ok; });
    findings.add(!ranking.has_probabilities()  ? doubt::kUnreliableModels
                 : doubtful < kNegligibleShare ? doubt::kUnreliableImprobableModels
                                               : doubt::kUnreliableProbableModels,
                 {{"count", sweep.unreliable}, {"models", sweep.evaluated}, {"share", doubtful}});
  }
}

void explain_missing_probabilities(const ScoredModels& scored, const Ranking& ranking,
                                   Findings& findings) {
  bool any = false;
  for (const EvidenceKind kind :
       {EvidenceKind::lower_bound, EvidenceKind::optimised, EvidenceKind::unnormalised}) {
    const auto count = static_cast<Index>(ranking.census().of(kind));
    if (count == 0) continue;
    any = true;
    findings.add(doubt::kNoProbability, {{"count", count},
                                         {"models", scored.count},
                                         {"have", count == 1 ? "has" : "have"},
                                         {"reason", why_no_probability(kind)}});
  }
  if (any) explain_remaining(ranking.census().with_evidence(), findings);
}

/// Nothing if every model was scored.
std::optional<SearchCoverage> search_coverage(const Ranking& ranking,
                                              const std::vector<bool>& explored, double possible,
                                              Findings& findings) {
  if (std::ranges::find(explored, false) == explored.end()) return {};
  const auto was_explored = [&](const ScoredModel& m) { return explored[to_size(m.number)]; };
  const auto is_late = [&](const ScoredModel& m) { return 4 * m.number >= 3 * size_of(explored); };
  const SearchCoverage coverage{possible, ranking.probability_where(was_explored),
                                ranking.probability_where(is_late)};
  const ScoredModel first = ranking.order().first();
  if (coverage.found_late >= 0.05 || coverage.explored <= 0.5 || !was_explored(first))
    findings.add(doubt::kUnfinishedSearch);
  return coverage;
}

/// Keeps each model that has a base or a term which no earlier one has.
struct Novelties {
  std::vector<ScoredModel> models;
  std::set<std::size_t> bases;
  TermBits terms;

  void offer(const ScoredModel& model) {
    if (model.score.status() == ModelStatus::failed) return;
    if (!bases.insert(model.key.base).second && terms.contains(model.key.terms)) return;
    terms.add(model.key.terms);
    models.push_back(model);
  }
};

/// The first `most` Novelties among the models of all the processes.
std::vector<ScoredModel> first_of_their_kind(const ScoredModels& scored, const Order& order,
                                             std::size_t most) {
  // It is quicker to find what there is to see than to go through all the models in order.
  Key all;
  for (const ScoredModel& model : scored.own) {
    all.base = std::max(all.base, model.key.base);
    all.terms.add(model.key.terms);
  }
  Novelties own;
  for (Index position = 0; position < order.size(); ++position) {
    own.offer(order.at(position));
    if (own.bases.size() == most || (own.bases.size() > all.base && own.terms.contains(all.terms)))
      break;
  }
  // One that is first among all the models is first in its own process.
  Novelties shared;
  for (const ScoredModel& model : order.merge(own.models)) {
    if (shared.models.size() < most) shared.offer(model);
  }
  return shared.models;
}

/// In the best model that has each prior, since a prior that conflicts with the data pushes its own
/// models down. If none is best, in each of the first few.
void name_prior_conflicts(const ScoredModels& scored, const Ranking& ranking, Findings& findings) {
  constexpr std::size_t kMostChecked = 32;
  std::set<std::string> seen_priors;
  for (const ScoredModel& checked : first_of_their_kind(scored, ranking.order(), kMostChecked)) {
    if (!scored.space.states_priors(checked.key)) continue;
    const Model model = scored.space.model(checked.key);
    const std::size_t before = seen_priors.size();
    for (const StatedPrior& own : model.target()->stated_priors())
      seen_priors.insert(own.name + own.prior.text);
    if (ranking.order().ranked() && seen_priors.size() == before) continue;
    const SweptModel row = SweptRows(scored, ranking, true).of({checked})[0];
    const std::vector<Marginal> posterior =
        row.posterior.empty() ? rough_posterior(scored.session(), model) : row.posterior;
    findings.add(find_prior_conflicts(scored.session(), model, posterior),
                 row.group.empty() ? row.call : row.group);
  }
}

}  // namespace

Sweep report(ScoredModels& scored, const Ranking& ranking, Index reported,
             const std::vector<bool>& explored) {
  const Space& space = scored.space;
  Sweep sweep{.ranked = ranking.order().ranked(),
              .evaluated = scored.count,
              .resumed = scored.resumed,
              .warnings = space.model_warnings};
  Findings findings = space.findings;
  sweep.bayes_factors = ranking.census().bayes_factors() > 0;
  SweptRows(scored, ranking, true).visit_first(reported, [&](SweptModel row) {
    sweep.models.push_back(std::move(row));
  });
  count_failed_and_unreliable(scored, ranking, sweep, findings);
  if (sweep.ranked) explain_missing_probabilities(scored, ranking, findings);
  name_prior_conflicts(scored, ranking, findings);
  sweep.search = search_coverage(ranking, explored, space.possible, findings);
  if (ranking.has_probabilities()) {
    sweep.inclusion = ranking.inclusion();
    sweep.coefficients = average_coefficients(scored, ranking);
    if (sweep.coefficients.empty() && !space.terms.empty() &&
        space.problem(ranking.order().first().key.base)->likelihood)
      findings.add(doubt::kNotAveraged);
  }
  if (!sweep.ranked && !space.repeats) findings.add(doubt::kNotRanked);

  Verdict verdict = findings.judge();
  sweep.reliable = verdict.evidence;
  sweep.warnings.insert(sweep.warnings.end(), verdict.warnings.begin(), verdict.warnings.end());
  sweep.findings = std::move(verdict.findings);
  return sweep;
}

}  // namespace cuelbo::detail
