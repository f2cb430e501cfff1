#include "sweep/report.hpp"

#include <algorithm>
#include <set>

#include "infer/evidence_kind.hpp"
#include "infer/prior_conflict.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::size_t kMostNamed = 100;

void count_failed_and_unreliable(const ScoredModels& scored, const Ranking& ranking, Sweep& sweep,
                                 Findings& findings) {
  constexpr double kNegligibleShare = 0.01;
  double doubtful = 0;
  for (Index rank = 0; rank < ranking.count(); ++rank) {
    const Index model = ranking.model_at(rank);
    const ModelStatus status = scored.score(model).status();
    if (status == ModelStatus::ok) continue;
    doubtful += ranking.probability(model);
    std::int64_t& count = status == ModelStatus::failed ? sweep.failed : sweep.unreliable;
    if (to_size(count++) < kMostNamed) sweep.troubled.push_back(ranking.row(rank, false));
  }
  if (sweep.failed > 0) {
    findings.add(sweep.ranked ? doubt::kFailedRankedModels : doubt::kFailedModels,
                 {{"count", sweep.failed}, {"models", sweep.evaluated}});
  }
  if (sweep.unreliable > 0) {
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
    const auto count = std::ranges::count(scored.scores, kind, &Score::kind);
    if (count == 0) continue;
    any = true;
    findings.add(doubt::kNoProbability, {{"count", count},
                                         {"models", ranking.count()},
                                         {"have", count == 1 ? "has" : "have"},
                                         {"reason", why_no_probability(kind)}});
  }
  if (any) explain_remaining(ranking.with_evidence(), findings);
}

/// Nothing if every model was scored.
std::optional<SearchCoverage> search_coverage(const Ranking& ranking,
                                              const std::vector<bool>& explored, double possible,
                                              Findings& findings) {
  if (std::ranges::find(explored, false) == explored.end()) return {};
  SearchCoverage coverage{.possible = possible};
  for (Index model = 0; model < ranking.count(); ++model) {
    if (explored[to_size(model)]) coverage.explored += ranking.probability(model);
    if (4 * model >= 3 * ranking.count()) coverage.found_late += ranking.probability(model);
  }
  if (coverage.found_late >= 0.05 || coverage.explored <= 0.5 ||
      !explored[to_size(ranking.model_at(0))])
    findings.add(doubt::kUnfinishedSearch);
  return coverage;
}

/// In the best model that has each prior, since a prior that conflicts with the data pushes its own
/// models down. If none is best, in each of the first few.
void name_prior_conflicts(WorkerPool& pool, const ScoredModels& scored, const Ranking& ranking,
                          Findings& findings) {
  constexpr Index kMostChecked = 32;
  TermBits seen_terms;
  std::set<std::size_t> seen_bases;
  std::set<std::string> seen_priors;
  for (Index rank = 0, checked = 0; rank < ranking.count() && checked < kMostChecked; ++rank) {
    const Index number = ranking.model_at(rank);
    const Key& key = scored.key(number);
    if (scored.score(number).status() == ModelStatus::failed) continue;
    if (!seen_bases.insert(key.base).second && seen_terms.contains(key.terms)) continue;
    seen_terms.add(key.terms);
    ++checked;
    if (!scored.space.states_priors(key)) continue;
    const Model model = scored.space.model(key);
    const std::size_t before = seen_priors.size();
    for (const StatedPrior& own : model.target()->stated_priors())
      seen_priors.insert(own.name + own.prior.text);
    if (ranking.ranked() && seen_priors.size() == before) continue;
    const SweptModel row = ranking.row(rank, true);
    pool.collective([&] {
      Session& session = pool.session(0);
      const std::vector<Marginal> posterior =
          row.posterior.empty() ? rough_posterior(session, model) : row.posterior;
      findings.add(find_prior_conflicts(session, model, posterior),
                   row.group.empty() ? row.call : row.group);
      return "";
    });
  }
}

}  // namespace

Sweep report(WorkerPool& pool, const ScoredModels& scored, const Ranking& ranking, Index reported,
             const std::vector<bool>& explored) {
  const Space& space = scored.space;
  Sweep sweep{.ranked = ranking.ranked(),
              .evaluated = ranking.count(),
              .resumed = scored.resumed,
              .warnings = space.model_warnings};
  Findings findings = space.findings;
  sweep.bayes_factors =
      std::ranges::any_of(scored.scores, [](const Score& s) { return s.observed % 2 == 1; });
  for (Index rank = 0; rank < reported; ++rank) sweep.models.push_back(ranking.row(rank, true));
  count_failed_and_unreliable(scored, ranking, sweep, findings);
  if (sweep.ranked) explain_missing_probabilities(scored, ranking, findings);
  name_prior_conflicts(pool, scored, ranking, findings);
  sweep.search = search_coverage(ranking, explored, space.possible, findings);
  if (ranking.has_probabilities()) {
    sweep.inclusion = ranking.inclusion();
    sweep.coefficients = ranking.coefficients();
    if (sweep.coefficients.empty() && !space.terms.empty() &&
        space.problem(scored.key(ranking.model_at(0)).base)->likelihood)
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
