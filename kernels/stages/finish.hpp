// The end of an estimate whose results stay on the back end.
#pragma once

#include "math/verdict.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// `weight` times a sum that is spread over slots, `step` apart. With no slots, `weight` itself.
struct SumTerm {
  double weight = 0;
  const double* sum = nullptr;
  std::int32_t slots = 0;
  std::int32_t step = 0;
};

/// Sets each entry of a gradient to the total of its terms.
struct AddTerms : TeamStage {
  const SumTerm* terms = nullptr;
  const Index* starts = nullptr;  ///< Each entry's first term, and then the end.
  double* gradient = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index entry) const {
    double total = 0;
    for (Index t = starts[entry]; t < starts[entry + 1]; ++t) {
      const SumTerm term = terms[t];
      double sum = term.slots == 0 ? 1 : 0;
      for (Index slot = 0; slot < term.slots; ++slot) sum += term.sum[slot * term.step];
      total += term.weight * sum;
    }
    if (team.leads()) gradient[entry] = total;
  }
};

/// Writes the figure, and moves on to the next round of draws. Its one item is a gradient of
/// `width` entries, all of which must be finite for the figure to be reliable.
struct FinishEstimate : TeamStage {
  const double* gradient = nullptr;
  const Moments* slots = nullptr;
  Index slot_count = 0;
  bool slot_is_unit = false;
  double multiplier = 1;
  Figure* figure = nullptr;
  std::uint64_t* round = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index /*item*/) const {
    const bool finite = team.sum(width, [&](auto at) { return at(gradient) * 0; }) == 0;
    if (!team.leads()) return;
    const Figure own = summarise(merge_slots(slots, slot_count, slot_is_unit));
    *figure = {own.value * multiplier, own.standard_error * multiplier, finite ? own.reliable : 0};
    ++*round;
  }
};

}  // namespace cuelbo::kernels
