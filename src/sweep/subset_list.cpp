#include "sweep/subset_list.hpp"

#include <algorithm>
#include <cmath>

namespace cuelbo::detail {

double count_subsets(std::size_t things, std::size_t most) {
  if (most >= things) return std::ldexp(1, static_cast<int>(things));
  double total = 0;
  double ways = 1;
  for (std::size_t size = 0; size <= most; ++size) {
    total += ways;
    ways = std::round(ways * static_cast<double>(things - size) / static_cast<double>(size + 1));
  }
  return total;
}

bool SubsetList::may_add(const Branch& branch, std::size_t term) const {
  return !branch.chosen.has(term) && branch.chosen.contains(needs_[term]);
}

std::optional<double> SubsetList::count_in(const Branch& branch) const {
  if (branch.room == 0) return 1;
  if (branch.first < first_unneeded_) return std::nullopt;
  std::size_t open = 0;
  for (std::size_t term = branch.first; term < needs_.size(); ++term)
    open += may_add(branch, term) ? 1 : 0;
  return count_subsets(open, branch.room);
}

template <class F>
void SubsetList::walk(const Branch& branch, const F& enter) const {
  if (!enter(branch)) return;
  for (std::size_t term = branch.first; branch.room > 0 && term < needs_.size(); ++term) {
    if (!may_add(branch, term)) continue;
    Branch more{branch.chosen, term + 1, branch.room - 1};
    more.chosen.flip(term);
    walk(more, enter);
  }
}

SubsetList::SubsetList(std::vector<TermBits> needs, const TermBits& forced, std::size_t room,
                       Index most)
    : needs_(std::move(needs)), root_{forced, 0, room} {
  for (const TermBits& needed : needs_) {
    needed.for_each([&](std::size_t term) {
      if (!forced.has(term)) first_unneeded_ = std::max(first_unneeded_, term + 1);
    });
  }
  walk(root_, [&](const Branch& branch) {
    if (count_ > most) return false;
    const std::optional<double> known = count_in(branch);
    count_ += static_cast<Index>(std::min(known.value_or(1), static_cast<double>(most + 1)));
    return !known;
  });
}

void SubsetList::visit(Index first, std::span<const Index>& numbers,
                       const std::function<void(const TermBits&)>& use) const {
  Index next = first;
  walk(root_, [&](const Branch& branch) {
    if (numbers.empty()) return false;
    if (numbers.front() == next) {
      use(branch.chosen);
      numbers = numbers.subspan(1);
    } else if (const auto known = count_in(branch);
               known && next + static_cast<Index>(*known) <= numbers.front()) {
      next += static_cast<Index>(*known);
      return false;
    }
    ++next;
    return true;
  });
}

}  // namespace cuelbo::detail
