#include "sweep/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "infer/evidence_kind.hpp"
#include "infer/prior_conflict.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::size_t kMostNamed = 100;

void count_failed_and_unreliable(const ScoredModels& scored, const Ranking& ranking, Sweep& sweep) {
  double doubtful = 0;
  for (Index rank = 0; rank < ranking.count(); ++rank) {
    const Index model = ranking.model_at(rank);
    const ModelStatus status = scored.score(model).status();
    if (status == ModelStatus::ok) continue;
    doubtful += ranking.probability(model);
    std::int64_t& count = status == ModelStatus::failed ? sweep.failed : sweep.unreliable;
    if (to_size(count++) < kMostNamed) sweep.troubled.push_back(ranking.row(rank, false));
  }
  sweep.reliable = sweep.failed == 0 && (sweep.ranked ? doubtful < 0.01 : sweep.unreliable == 0);
  if (sweep.failed > 0) {
    sweep.warnings.push_back(
        fmt::format("{} of {} models failed{}.", sweep.failed, sweep.evaluated,
                    sweep.ranked ? ", and the probabilities leave them out" : ""));
  }
  if (sweep.unreliable > 0) {
    sweep.warnings.push_back(fmt::format(
        "The evidence of {} of {} models is unreliable{}.", sweep.unreliable, sweep.evaluated,
        doubtful > 0 ? fmt::format("; they hold {:.2g} of the probability", doubtful) : ""));
  }
}

void explain_missing_probabilities(const ScoredModels& scored, const Ranking& ranking,
                                   Sweep& sweep) {
  const std::size_t before = sweep.warnings.size();
  for (const EvidenceKind kind :
       {EvidenceKind::lower_bound, EvidenceKind::optimised, EvidenceKind::unnormalised}) {
    const auto count = std::ranges::count(scored.scores, kind, &Score::kind);
    if (count == 0) continue;
    sweep.warnings.push_back(fmt::format("{} of {} models {} no probability: {}.", count,
                                         sweep.evaluated, count == 1 ? "has" : "have",
                                         why_no_probability(kind)));
  }
  if (sweep.warnings.size() == before) return;
  sweep.reliable = false;
  sweep.warnings.push_back(describe_remaining(ranking.with_evidence()));
}

void describe_search(const Ranking& ranking, const std::vector<bool>& explored, double possible,
                     Sweep& sweep) {
  if (std::ranges::find(explored, false) == explored.end()) return;
  SearchCoverage& coverage = sweep.search.emplace(SearchCoverage{possible});
  for (Index model = 0; model < ranking.count(); ++model) {
    if (explored[to_size(model)]) coverage.explored += ranking.probability(model);
    if (4 * model >= 3 * ranking.count()) coverage.found_late += ranking.probability(model);
  }
  if (coverage.found_late < 0.05 && coverage.explored > 0.5 &&
      explored[to_size(ranking.model_at(0))])
    return;
  sweep.reliable = false;
  sweep.warnings.emplace_back(
      "The search stopped with probable models still to be found. Search more of them.");
}

/// In the best model that has each prior, since a prior that conflicts with the data pushes its own
/// models down. If none is best, in each of the first few.
void name_prior_conflicts(WorkerPool& pool, const ScoredModels& scored, const Ranking& ranking,
                          Sweep& sweep) {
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
    if (sweep.ranked && seen_priors.size() == before) continue;
    const SweptModel row = ranking.row(rank, true);
    pool.collective([&] {
      Session& session = pool.session(0);
      for (const std::string& conflict :
           find_prior_conflicts(
               session, model,
               row.posterior.empty() ? rough_posterior(session, model) : row.posterior)
               .judge()
               .warnings)
        sweep.warnings.push_back(
            fmt::format("{}: {}", row.group.empty() ? row.call : row.group, conflict));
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
              .warnings = space.warnings};
  sweep.bayes_factors =
      std::ranges::any_of(scored.scores, [](const Score& s) { return s.observed % 2 == 1; });
  for (Index rank = 0; rank < reported; ++rank) sweep.models.push_back(ranking.row(rank, true));
  count_failed_and_unreliable(scored, ranking, sweep);
  if (sweep.ranked) explain_missing_probabilities(scored, ranking, sweep);
  name_prior_conflicts(pool, scored, ranking, sweep);
  describe_search(ranking, explored, space.possible, sweep);
  if (ranking.has_probabilities()) {
    sweep.inclusion = ranking.inclusion();
    sweep.coefficients = ranking.coefficients();
    if (sweep.coefficients.empty() && !space.terms.empty()) {
      sweep.warnings.emplace_back(
          "Coefficients are not averaged, because the probable models have them on different "
          "scales.");
    }
  }
  if (!sweep.ranked && !space.repeats) {
    sweep.warnings.emplace_back(
        "The models are of different observations, or only some have prior=g, so they are not "
        "ranked.");
  }
  return sweep;
}

}  // namespace cuelbo::detail
