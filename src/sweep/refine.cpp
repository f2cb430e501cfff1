#include <algorithm>
#include <map>

#include "sweep/efforts.hpp"
#include "sweep/scored_models.hpp"

namespace cuelbo::detail {
namespace {

/// Models past these ranks keep their first scores, so that a sweep's cost stays in proportion.
constexpr Index kMostRefined = 1024;
constexpr Index kMostRescued = 256;
/// A model that is this many nats behind the best holds too little to move a probability.
constexpr double kProbableNats = 3;
/// One that is this far behind gets a full fit only if its score cannot be trusted at all.
constexpr double kHopelessNats = 8;

}  // namespace

std::vector<std::int32_t> refine(ScoredModels& scored, Index reported, double target_error) {
  // Each round raises some model's effort, so this ends.
  for (std::vector<std::int32_t> order = scored.order();;) {
    const bool ranked = scored.is_ranked();
    const Index shown = ranked ? std::min(reported, kMostRefined) : reported;
    const auto with_evidence = std::ranges::find_if(
        order, [&](Index model) { return scored.score(model).has_evidence(); });
    const Index best = with_evidence == order.end() ? order[0] : *with_evidence;
    std::map<Effort, std::vector<Index>> wanted;
    for (Index rank = 0; rank < size_of(order); ++rank) {
      const Index model = order[to_size(rank)];
      const Score& score = scored.score(model);
      if (ranked && rank >= std::max(shown, kMostRescued) && score.state != Score::State::needs_fit)
        continue;
      const double behind = ranked ? scored.log_posterior(best) - scored.log_posterior(model) : 0;
      const bool probable = ranked && score.samples > 0 && behind < kProbableNats;
      if (const auto effort =
              next_effort(score, rank < shown || probable, behind > kHopelessNats, target_error))
        wanted[*effort].push_back(model);
    }
    bool moved = false;
    for (const auto& [effort, models] : wanted) {
      std::vector<double> before;
      before.reserve(models.size());
      for (const Index model : models) before.push_back(scored.score(model).value);
      scored.rescore(models, effort);
      for (std::size_t i = 0; i < models.size(); ++i)
        moved = moved || scored.score(models[i]).value != before[i];
    }
    if (wanted.empty()) return order;
    if (moved) order = scored.order();
  }
}

}  // namespace cuelbo::detail
