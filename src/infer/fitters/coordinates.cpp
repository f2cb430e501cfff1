#include "infer/fitters/coordinates.hpp"

#include <algorithm>
#include <cmath>

namespace cuelbo::detail {

Coordinates::Coordinates(const Model& model, bool tunes, const Matrix& shape)
    : parameters_(model.info().tuned),
      shape_(shape),
      units_(Vector::Constant(tunes ? size_of(parameters_) : 0, 0.01)) {}

void Coordinates::centre_on(const Candidate& origin,
                            const std::function<Estimate(const Candidate&)>& evaluate) {
  whitening_.emplace(origin.q, shape_);
  origin_ = origin.tuned;
  if (units_.size() == 0) return;
  const Estimate here = evaluate(origin);
  for (Index i = 0; i < units_.size(); ++i) {
    Candidate probe = origin;
    probe.tuned[to_size(i)] = moved(i, 1);
    const double curvature = std::abs(slope(i, probe, evaluate(probe)) - slope(i, origin, here));
    units_[i] *= std::isfinite(curvature) ? std::clamp(1 / std::sqrt(curvature), 1e-3, 30.0) : 0.1;
    // A logarithm that heads for minus infinity goes flat, and must not be flung there.
    units_[i] = std::min(units_[i], parameters_[to_size(i)].positive ? 1 : 1e30);
  }
}

double Coordinates::moved(Index i, double x) const {
  const double from = origin_[to_size(i)];
  return parameters_[to_size(i)].positive ? from * std::exp(units_[i] * x) : from + units_[i] * x;
}

double Coordinates::slope(Index i, const Candidate& candidate, const Estimate& estimate) const {
  const std::size_t at = to_size(i);
  return estimate.tuned_gradient[at] * units_[i] *
         (parameters_[at].positive ? candidate.tuned[at] : 1);
}

Candidate Coordinates::at(const Vector& x) const {
  const Index first = whitening_.value().size();
  Candidate candidate{whitening_.value().at(x.head(first)), origin_};
  for (Index i = 0; i < units_.size(); ++i) candidate.tuned[to_size(i)] = moved(i, x[first + i]);
  return candidate;
}

Vector Coordinates::pull_back(const Candidate& candidate, const Estimate& estimate) const {
  const Index first = whitening_.value().size();
  Vector gradient(size());
  gradient.head(first) = whitening_.value().pull_back(candidate.q, as_vector(estimate.gradient));
  for (Index i = 0; i < units_.size(); ++i) gradient[first + i] = slope(i, candidate, estimate);
  return gradient;
}

}  // namespace cuelbo::detail
