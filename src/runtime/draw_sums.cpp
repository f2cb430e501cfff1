#include "runtime/draw_sums.hpp"

#include <algorithm>

#include <numeric>

namespace cuelbo::detail {
namespace {

Index count_slots(Index size, Index capacity) {
  // Few enough that each core sums the draws that it made, which are in its own cache.
  constexpr Index kSlotDraws = 256;
  constexpr Index kMostNumbers = Index{1} << 20;
  return std::max<Index>(std::min(capacity / kSlotDraws, kMostNumbers / size), 1);
}

}  // namespace

SlottedSums::SlottedSums(Workspace& workspace, Index size, Index capacity)
    : workspace_(workspace),
      size_(size),
      slots_(count_slots(size, capacity)),
      sums_(workspace.totals<double>(slots_ * size)) {}

std::vector<double> SlottedSums::total() const {
  std::vector<double> sums = workspace_.fetch(sums_, slots_ * size_);
  for (Index i = size_; i < size_of(sums); ++i) sums[to_size(i % size_)] += sums[to_size(i)];
  sums.resize(to_size(size_));
  return sums;
}

void RowTotals::add(Index draws, const kernels::Batch& left, const kernels::Batch& right) {
  const Index share = kernels::round_up(kernels::ceil_div(draws, slots_), kernels::kDrawPadding);
  workspace_.backend().run(
      kernels::RowSum{{slots_ * size_, share}, draws, size_, left, right, sums_});
}

void OuterTotals::add(Index draws, const kernels::Batch& left, const kernels::Batch& right) {
  workspace_.backend().run(
      kernels::OuterSum{draws, size_ / columns_, columns_, left, right, lower_, slots_, sums_});
}

std::vector<double> add_up(const GradientTerms& terms, Index size) {
  std::vector<double> gradient(to_size(size));
  std::vector<std::pair<const SlottedSums*, std::vector<double>>> totals;
  totals.reserve(4);
  const auto add = [&](const GradientTerm& term) {
    double total = 1;
    if (term.sums != nullptr) {
      auto own = std::ranges::find_if(totals, [&](const auto& t) { return t.first == term.sums; });
      if (own == totals.end()) own = totals.emplace(own, term.sums, term.sums->total());
      total = own->second[to_size(term.position)];
    }
    gradient[to_size(term.entry)] += term.weight * total;
  };
  terms(add);
  return gradient;
}

void add_up(const GradientTerms& terms, Index size, Workspace& workspace, double* gradient) {
  std::vector<Index> starts(to_size(size + 1));
  terms([&](const GradientTerm& term) { ++starts[to_size(term.entry + 1)]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> next = starts;
  std::vector<kernels::SumTerm> sorted(to_size(starts.back()));
  terms([&](const GradientTerm& term) {
    sorted[to_size(next[to_size(term.entry)]++)] =
        term.sums == nullptr ? kernels::SumTerm{term.weight}
                             : term.sums->term(term.weight, term.position);
  });
  workspace.backend().run(kernels::AddTerms{{size, 1},
                                            workspace.copy_of<kernels::SumTerm>(sorted),
                                            workspace.copy_of<Index>(starts),
                                            gradient});
}

}  // namespace cuelbo::detail
