// Where a search for modes begins its climbs.
#pragma once

#include "infer/evidence/mode_search.hpp"

namespace cuelbo::detail {

/// Where each coordinate can be, with the others at the frame's origin: a histogram of `function`
/// along its axis, on cells that widen geometrically.
class AxisProfiles {
 public:
  AxisProfiles(const std::function<Vector(const Matrix&)>& function, const Frame& frame);

  /// Each coordinate from its own histogram, with the function times `power`.
  [[nodiscard]] Matrix draw(Index count, double power, Random& random) const;

 private:
  const Frame& frame_;
  Matrix log_masses_;
};

/// Starts from the prior, from flattened copies of the posterior, from about the origin, from ever
/// further around the fit, and from among the modes so far.
///
/// A narrow mode's basin is too small for a few hundred starts to hit. So half of them are each
/// chosen from many, as the one that is highest above what the known modes lead us to expect.
class Starts {
 public:
  Starts(LogDensity& density, const Frame& frame, const Model& model, Index screened);

  /// `count` is a multiple of 8.
  [[nodiscard]] Matrix draw(Index count, const std::vector<LocalMode>& known, Random random) const;
  /// Many points for little work, from the prior and a flatter copy of it, or what stands for them.
  [[nodiscard]] Matrix scatter(Index count, Random& random) const;

 private:
  [[nodiscard]] Matrix screen(const Matrix& many, const std::vector<LocalMode>& known) const;
  [[nodiscard]] Matrix draw_kind(Index kind, Index count, const std::vector<LocalMode>& known,
                                 Random& random) const;

  Index screened_;
  LogDensity& density_;
  const Frame& frame_;
  std::span<const double> drawn_;
  std::optional<AxisProfiles> prior_;
  std::optional<AxisProfiles> posterior_;
};

}  // namespace cuelbo::detail
