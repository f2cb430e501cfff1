// A brief search, which shows that a posterior has one mode or else gives up.
#pragma once

#include "infer/evidence/mode_search.hpp"

namespace cuelbo::detail {

/// In nats. A point that is this much higher than a mode belongs to another.
inline constexpr double kAboveMode = 0.5;

/// Points at which a search has seen the density.
struct Probes {
  Matrix points;
  Vector values;
  bool in_random_directions = false;  ///< From the mode. Others favour its ridges.
};

struct LoneMode {
  LocalMode mode;
  std::vector<Probes> probes{};
};

/// Climbs from the best of many scattered points, and then looks along rays from the mode. A ray
/// that rises again has crossed a valley, so a second round climbs from there. Rays cost far less
/// than climbs, and so can be many.
std::optional<LoneMode> find_lone_mode(const Job& job, LogDensity& density, const Located& start);

}  // namespace cuelbo::detail
