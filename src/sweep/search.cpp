// Best first, with no randomness of its own, so that a search can be shared out and resumed.
#include <algorithm>
#include <numeric>
#include <queue>
#include <unordered_set>

#include "sweep/scored_models.hpp"

namespace cuelbo::detail {
namespace {

/// The greatest is explored first.
struct Lead {
  double log_posterior;
  Index minus_number;

  auto operator<=>(const Lead&) const = default;
};

std::vector<Key> starting_keys(const Space& space) {
  std::vector<Index> numbers(to_size(space.first_key_count()));
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<Key> keys;
  space.visit_first_keys(numbers, [&](const Key& key) { keys.push_back(key); });
  return keys;
}

}  // namespace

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

  // Every process steers the search, so each has all the keys and values.
  std::vector<Key> screened;
  std::priority_queue<Lead> unexplored;
  std::vector<bool> explored;
  bool has_room = propose(starting_keys(space));
  while (!batch.empty()) {
    const std::size_t earlier = scored.own.size();
    scored.screen(batch);
    std::vector<Lead> leads;
    for (const ScoredModel& model : std::span(scored.own).subspan(earlier))
      leads.push_back({scored.log_posterior(model), -model.number});
    for (const Lead& lead : scored.peers.join(leads)) unexplored.push(lead);
    screened.insert(screened.end(), batch.begin(), batch.end());
    batch.clear();
    explored.resize(screened.size());
    // Small batches climb in the fewest models, and large ones keep a device busy.
    const auto wanted =
        std::clamp<std::size_t>(seen.size() / 32, 16, to_size(space.search) / 64 + 16);
    for (; has_room && batch.size() < wanted && !unexplored.empty(); unexplored.pop()) {
      const std::size_t number = to_size(-unexplored.top().minus_number);
      explored[number] = has_room = propose(space.neighbours(screened[number]));
    }
  }
  return explored;
}

}  // namespace cuelbo::detail
