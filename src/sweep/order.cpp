#include "sweep/order.hpp"

#include <numeric>

namespace cuelbo::detail {

Order::Order(const ScoredModels& scored) : scored_(&scored), ranked_(scored.is_ranked()) {
  if (!ranked_ || scored.own.empty()) {
    slots_.resize(scored.own.size());
    std::iota(slots_.begin(), slots_.end(), 0);
    return;
  }
  std::vector<double> values;
  values.reserve(scored.own.size());
  for (const ScoredModel& model : scored.own) values.push_back(scored.log_posterior(model));
  slots_ = scored.session().backend().rank(values);
}

Index Order::own_before(const Place& other) const {
  return std::ranges::partition_point(
             slots_, [&](Index slot) { return place(scored_->at(slot)) < other; }) -
         slots_.begin();
}

Index Order::own_in_first(Index count) const {
  if (count >= scored_->count) return size();
  return own_in_first(count, std::min(count, size()), std::identity());
}

// A bisection of all the processes' lists at once, in which no list is sent.
Index Order::own_in_first(Index target, Index most,
                          const std::function<Index(Index)>& weight) const {
  struct Middle {
    Place place;
    Index undecided = 0;
  };
  Peers& peers = scored_->peers;
  for (Index least = 0;;) {
    const Middle own{least < most ? place(at((least + most) / 2)) : Place(), most - least};
    const Middle pivot = std::ranges::max(peers.join(std::vector{own}), {}, &Middle::undecided);
    if (pivot.undecided == 0) return least;
    const Index before = std::min(own_before(pivot.place), most);
    if (peers.sum(weight(before)) < target) {
      least = before < most && place(at(before)) == pivot.place ? before + 1 : before;
    } else {
      most = before;
    }
  }
}

std::vector<ScoredModel> Order::merge(const std::vector<ScoredModel>& own) const {
  std::vector<ScoredModel> all = scored_->peers.join(own);
  std::ranges::sort(all, {}, [this](const ScoredModel& model) { return place(model); });
  return all;
}

std::vector<ScoredModel> Order::first_where(const std::function<bool(const Score&)>& test,
                                            std::size_t most) const {
  std::vector<ScoredModel> found;
  for (Index position = 0; position < size() && found.size() < most; ++position) {
    if (test(at(position).score)) found.push_back(at(position));
  }
  found = merge(found);
  found.resize(std::min(found.size(), most));
  return found;
}

ScoredModel Order::first() const {
  return first_where([](const Score&) { return true; }, 1).at(0);
}

ScoredModel Order::best() const {
  const std::vector<ScoredModel> found = first_where(&Score::has_evidence, 1);
  return found.empty() ? first() : found[0];
}

}  // namespace cuelbo::detail
