#include "models/mixture/groupings.hpp"

#include <bit>

namespace cuelbo::detail {
namespace {

void take_out(std::uint64_t pieces, std::span<std::uint64_t> groups) {
  for (std::uint64_t& group : groups) group &= ~pieces;
}

void move_to(std::size_t place, std::uint64_t pieces, std::span<std::uint64_t> groups) {
  take_out(pieces, groups);
  groups[place] |= pieces;
}

}  // namespace

Groupings::Groupings(Session& session, const Component& prior, RowMatrix pieces, Index k,
                     Index spare, Random& random)
    : session_(session),
      prior_(prior),
      pieces_(std::move(pieces)),
      k_(k),
      random_(random),
      score_of_prior_(log_normaliser_of(prior)) {
  const std::vector<Grouping> levels = agglomerate();
  clusters_ = std::ranges::max(levels, {}, [this](const Grouping& own) { return score(own); });
  std::set<Pieces> branches;
  for (const Grouping& level : levels) {
    if (size_of(level) <= size_of(clusters_) + spare) branches.insert(level.begin(), level.end());
  }
  branches_.assign(branches.begin(), branches.end());
  enqueue(levels.back());
  search();
}

std::vector<Groupings::Grouping> Groupings::agglomerate() {
  Grouping level;
  for (Index i = 0; i < pieces_.rows(); ++i) level.push_back(Pieces{1} << i);
  std::vector<Grouping> levels{level};
  while (size_of(level) > k_) {
    double most = -kernels::kInfinity;
    Pieces merged = level[0] | level[1];
    for (const Pieces a : level) {
      session_.advance(0);
      for (const Pieces b : level) {
        if (a == b) break;
        if (const double gain = score(a | b) - score(a) - score(b); gain > most) {
          most = gain;
          merged = a | b;
        }
      }
    }
    std::erase_if(level, [merged](Pieces own) { return (own & merged) != 0; });
    level.push_back(merged);
    levels.push_back(level);
  }
  return levels;
}

// Three kinds of start take turns: groups that grow from a branch each; a few branches against all
// the rest; and one of the best so far, with two groups merged and a new one split off.
void Groupings::search() {
  constexpr std::size_t kTrialsOfBranch = 6;
  constexpr std::size_t kElite = 4;
  constexpr double kMostWork = 2e8;
  const double work_of_score = 1500 + std::pow(prior_.mean.size(), 3) / 3;
  const std::size_t most_scores =
      scores_.size() + static_cast<std::size_t>(kMostWork / work_of_score);
  const std::size_t k = to_size(k_);
  for (std::size_t trial = 0;
       trial < kTrialsOfBranch * branches_.size() && scores_.size() < most_scores; ++trial) {
    session_.advance(0);
    Grouping groups(k);
    const auto seed = [&](std::size_t place) {
      move_to(place, draw_branch(), groups);
      if (random_() % 2 == 0) move_to(place, draw_branch(), groups);
    };
    if (trial % 3 == 2) {
      groups =
          std::next(queue_.begin(), static_cast<Index>(random_() % std::min(kElite, queue_.size())))
              ->second;
      const std::size_t freed = random_() % k;
      move_to((freed + 1 + random_() % (k - 1)) % k, groups[freed], groups);
      seed(freed);
    } else {
      if (trial % 3 == 1) groups[0] = ~Pieces{0} >> (kMostPieces - pieces_.rows());
      for (std::size_t place = trial % 3; place < k; ++place) seed(place);
    }
    enqueue(descend(std::move(groups)));
  }
}

Groupings::Grouping Groupings::descend(Grouping groups) {
  constexpr double kLeastGain = 1e-6;
  for (std::size_t i = 1; i < branches_.size(); ++i)
    std::swap(branches_[i], branches_[random_() % (i + 1)]);
  const auto with_best_place_for = [this](Pieces branch, Grouping own) {
    take_out(branch, own);
    *std::ranges::max_element(
        own, {}, [&](Pieces group) { return score(group | branch) - score(group); }) |= branch;
    return own;
  };
  for (Pieces left : branches_) {
    for (const Pieces group : groups) left &= ~group;
    if (left != 0) groups = with_best_place_for(left, groups);
  }
  double height = score(groups);
  for (bool moved = true; std::exchange(moved, false);) {
    for (const Pieces branch : branches_) {
      Grouping other = with_best_place_for(branch, groups);
      if (other == groups || !(score(other) > height + kLeastGain)) continue;
      groups = std::move(other);
      height = score(groups);
      moved = true;
    }
  }
  return groups;
}

void Groupings::enqueue(Grouping groups) {
  std::ranges::sort(groups);
  if (seen_.insert(groups).second) queue_.emplace(score(groups), groups);
}

std::optional<double> Groupings::richer_bound() const {
  if (size_of(clusters_) == k_) return {};
  return log_marginal(prior_, statistics_of(clusters_), size_of(clusters_));
}

std::optional<RowMatrix> Groupings::next() {
  if (queue_.empty()) return {};
  last_ = std::move(queue_.extract(queue_.begin()).mapped());
  return statistics_of(last_);
}

void Groupings::add_neighbours() {
  std::vector<Pieces> movable = branches_;
  movable.insert(movable.end(), last_.begin(), last_.end());
  for (const Pieces pieces : movable) {
    session_.advance(0);
    for (std::size_t place = 0; place < last_.size(); ++place) {
      Grouping groups = last_;
      move_to(place, pieces, groups);
      enqueue(std::move(groups));
    }
  }
}

Eigen::RowVectorXd Groupings::statistics_of(Pieces set) const {
  Eigen::RowVectorXd sum = Eigen::RowVectorXd::Zero(pieces_.cols());
  for (; set != 0; set &= set - 1) sum += pieces_.row(std::countr_zero(set));
  return sum;
}

RowMatrix Groupings::statistics_of(const Grouping& groups) const {
  RowMatrix statistics(size_of(groups), pieces_.cols());
  for (Index j = 0; const Pieces group : groups) statistics.row(j++) = statistics_of(group);
  return statistics;
}

double Groupings::score(Pieces set) {
  const auto [place, is_new] = scores_.try_emplace(set);
  if (is_new)
    place->second = log_normaliser_of(posterior_of(prior_, statistics_of(set))) - score_of_prior_;
  return place->second;
}

double Groupings::score(const Grouping& groups) {
  double total = 0;
  for (const Pieces group : groups) total += score(group);
  return total;
}

}  // namespace cuelbo::detail
