// A search for a density's modes. Its starts climb side by side, so each step is one batch.
#pragma once

#include "infer/common/latent_field.hpp"
#include "infer/evidence/climb.hpp"

namespace cuelbo::detail {

/// Beyond this, a mode takes the frame's shape in place of a Hessian.
inline constexpr Index kMostExpanded = 256;

struct LocalMode {
  Vector place;
  double height = 0;    ///< The log density there.
  double log_mass = 0;  ///< By Laplace's approximation.
  Index hits = 0;       ///< How many starts ended there.
  Matrix covariance{};  ///< Laplace's. Very many unknowns have none.
};

struct Survey {
  /// Those that may matter, the heaviest first.
  std::vector<LocalMode> modes;
  Index starts = 0;
  Index peaks = 0;  ///< With those that do not matter.
  /// Whether the modes that hold the mass were each found more than once. If they were not, the
  /// search has probably missed others like them (Good 1953).
  bool finished = true;

  /// Each weighted by its mass, and the first `most` only.
  [[nodiscard]] std::vector<WeightedNormal> normals(std::size_t most) const;
  /// For a report.
  [[nodiscard]] NamedTable table() const;
};

/// Coordinates in which the posterior has about unit scale.
struct Frame {
  Vector origin;
  Vector sds;
  Matrix factor{};  ///< If given, it is used in place of the sds.

  static Frame about(const Located& located);
  static Frame about(const LocalMode& mode);  ///< It must have a covariance.

  [[nodiscard]] double log_determinant() const;
  [[nodiscard]] Matrix place(const Matrix& whitened) const;
  [[nodiscard]] Matrix whiten(const Matrix& points) const;
  /// From slopes in the model's coordinates to slopes in these.
  [[nodiscard]] Matrix pull_back(const Matrix& slopes) const;
};

struct SearchPlan {
  /// The starts of a round, as columns, given the modes so far. There is another round only if
  /// there are several modes, and the evaluations allow.
  std::function<Matrix(int round, const std::vector<LocalMode>& known)> starts;
  int most_rounds = 1;
  Index most_evaluations = 0;
  ClimbLimits climbs{};
  Index most_modes = 0;  ///< That are told apart, as each costs a Hessian.
};

bool matters(const LocalMode& mode, const LocalMode& heaviest);

Survey search_modes(const BatchFunction& function, const Frame& frame, const SearchPlan& plan);

/// Whether a mode lies beyond the draws of a normal about the fit.
bool is_far(const LocalMode& mode, const Located& located);

/// From the top of each of the density's slices, if it offers any.
std::optional<Survey> survey_slices(const Job& job, const Located& located);

/// The survey of a fit's density, which is made on first use.
const Survey& survey_of(const Job& job, Located& located);

}  // namespace cuelbo::detail
