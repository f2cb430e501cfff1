// Starts that climb side by side, with one pass over the rows for a step of them all. Each leaves a
// copy of itself at every halt, so they can be judged as if they had climbed in turn.
#pragma once

#include <array>

#include "models/mixture/mixture_factors.hpp"

namespace cuelbo::detail {

class MixtureStarts {
 public:
  /// A start halts when an update first gains less than each of these, in nats.
  static constexpr std::array kPaces{1e4, 1e3, 1e2, 1e1, 1e0, 1e-1, 1e-2, 1e-3};

  /// How many should share a pass. All but the first may climb further than they are wanted to,
  /// which is free only where the back end would idle.
  static Index at_once(const Backend& backend, const RowMatrix& points, Index k);

  /// The statistics have k rows for each start. The other arguments must outlive its ascents.
  MixtureStarts(const Job& job, MixtureRows& rows, const Component& prior,
                const RowMatrix& statistics, Index k);

  /// Gives up a start's copy at a halt. Until that is reached, it climbs with those after it.
  Ascent take(Index start, std::size_t halt);

 private:
  struct Climber {
    Ascent ascent;
    std::vector<Ascent> halts{};

    [[nodiscard]] bool climbs() const { return halts.size() < kPaces.size(); }
  };
  void step(std::span<Climber> climbers) const;

  const Job& job_;
  std::vector<Climber> climbers_;
};

}  // namespace cuelbo::detail
