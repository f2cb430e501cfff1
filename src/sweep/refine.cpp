#include <algorithm>
#include <map>

#include "sweep/efforts.hpp"
#include "sweep/order.hpp"

namespace cuelbo::detail {
namespace {

/// Models past these ranks keep their first scores, so that a sweep's cost stays in proportion.
constexpr Index kMostRefined = 1024;
constexpr Index kMostRescued = 256;
/// A model that is this many nats behind the best holds too little to move a probability.
constexpr double kProbableNats = 3;
/// One that is this far behind gets a full fit only if its score cannot be trusted at all.
constexpr double kHopelessNats = 8;

/// The slots of this process's models that should have each effort.
std::map<Effort, std::vector<Index>> next_efforts(const ScoredModels& scored, const Order& order,
                                                  Index reported, double target_error) {
  const bool ranked = order.ranked();
  const Index shown = order.own_in_first(ranked ? std::min(reported, kMostRefined) : reported);
  const Index seen = ranked ? std::max(shown, order.own_in_first(kMostRescued)) : order.size();
  const double best = scored.log_posterior(order.best());
  std::map<Effort, std::vector<Index>> wanted;
  const auto consider = [&](Index slot, bool is_shown) {
    const ScoredModel& model = scored.at(slot);
    const Score& score = model.score;
    const double behind = ranked ? best - scored.log_posterior(model) : 0;
    const bool probable = ranked && score.samples > 0 && behind < kProbableNats;
    if (const auto effort =
            next_effort(score, is_shown || probable, behind > kHopelessNats, target_error))
      wanted[*effort].push_back(slot);
  };
  for (Index position = 0; position < seen; ++position)
    consider(order.slot(position), position < shown);
  // Those that lost their value in a closer look are now among the last.
  for (Index position = order.size(); position-- > seen;) {
    const Score& score = order.at(position).score;
    if (score.value > -kernels::kInfinity) break;
    if (score.state == Score::State::needs_fit) consider(order.slot(position), false);
  }
  // Every process takes part in each effort that any wants.
  std::vector<Effort> efforts;
  efforts.reserve(wanted.size());
  for (const auto& [effort, slots] : wanted) efforts.push_back(effort);
  for (const Effort effort : scored.peers.join(efforts)) wanted.try_emplace(effort);
  return wanted;
}

}  // namespace

Order refine(ScoredModels& scored, Index reported, double target_error) {
  // Each round raises some model's effort, so this ends.
  for (Order order(scored);;) {
    const auto wanted = next_efforts(scored, order, reported, target_error);
    if (wanted.empty()) return order;
    bool moved = false;
    for (const auto& [effort, slots] : wanted) {
      std::vector<double> before;
      before.reserve(slots.size());
      for (const Index slot : slots) before.push_back(scored.at(slot).score.value);
      scored.rescore(slots, effort);
      for (std::size_t i = 0; i < slots.size(); ++i)
        moved = moved || scored.at(slots[i]).score.value != before[i];
    }
    if (scored.peers.any(moved)) order = Order(scored);
  }
}

}  // namespace cuelbo::detail
