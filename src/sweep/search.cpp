// Best first, with no randomness of its own, so that a search can be shared out and resumed.
#include <algorithm>
#include <queue>
#include <unordered_set>
#include <utility>

#include "sweep/scored_models.hpp"

namespace cuelbo::detail {

std::vector<bool> search(ScoredModels& scored) {
  const Space& space = scored.space;
  std::unordered_set<std::uint64_t> seen;
  std::vector<Key> batch;
  const auto propose = [&](const std::vector<Key>& keys) {
    return std::ranges::all_of(keys, [&](const Key& key) {
      if (seen.contains(key.hash())) return true;
      if (size_of(seen) == space.search) return false;
      seen.insert(key.hash());
      batch.push_back(key);
      return true;
    });
  };

  std::priority_queue<std::pair<double, Index>> unexplored;
  std::vector<bool> explored;
  bool has_room = propose(space.first_keys());
  while (!batch.empty()) {
    scored.screen(std::exchange(batch, {}));
    for (Index model = size_of(explored); model < size_of(scored.keys); ++model)
      unexplored.emplace(scored.log_posterior(model), -model);
    explored.resize(scored.keys.size());
    // Small batches climb in the fewest models, and large ones keep a device busy.
    const auto wanted =
        std::clamp<std::size_t>(seen.size() / 32, 16, to_size(space.search) / 64 + 16);
    for (; has_room && batch.size() < wanted && !unexplored.empty(); unexplored.pop()) {
      const Index model = -unexplored.top().second;
      explored[to_size(model)] = has_room = propose(space.neighbours(scored.key(model)));
    }
  }
  return explored;
}

}  // namespace cuelbo::detail
