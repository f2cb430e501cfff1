#pragma once

#include <functional>
#include <optional>

#include "cuelbo/estimate.hpp"
#include "infer/fitters/whitening.hpp"

namespace cuelbo::detail {

/// What an optimiser moves: q, and the model's own parameters.
struct Candidate {
  Distribution q;
  std::vector<double> tuned;
};

/// Coordinates about a candidate in which the objective's curvature is near 1: q's whitened
/// parameters, then the tuned ones (or their logarithms) in units that are measured.
class Coordinates {
 public:
  /// `shape` is as for Whitening. Unless `tunes`, the model's parameters stay where they are.
  Coordinates(const Model& model, bool tunes, const Matrix& shape);

  /// `evaluate` must use the same draws at every call.
  void centre_on(const Candidate& origin,
                 const std::function<Estimate(const Candidate&)>& evaluate);

  [[nodiscard]] Index size() const { return whitening_.value().size() + units_.size(); }
  [[nodiscard]] Candidate at(const Vector& x) const;
  [[nodiscard]] Vector pull_back(const Candidate& candidate, const Estimate& estimate) const;

 private:
  [[nodiscard]] double moved(Index i, double x) const;
  [[nodiscard]] double slope(Index i, const Candidate& candidate, const Estimate& estimate) const;

  const std::vector<Parameter>& parameters_;
  const Matrix& shape_;
  std::optional<Whitening> whitening_;
  std::vector<double> origin_;
  Vector units_;
};

}  // namespace cuelbo::detail
