#include "estimate/linear_control.hpp"

#include "base/linear_algebra.hpp"

namespace cuelbo::detail {

LinearControl::LinearControl(Session& session, const Model& model, const Distribution& q,
                             const Request& request)
    : dim_(q.dim()) {
  RowMatrix directions(2 * dim_, dim_);
  directions << Matrix::Identity(dim_, dim_), -Matrix::Identity(dim_, dim_);
  const std::vector<double> noise = flatten(directions);
  Request probe{{.bound = request.options.bound, .samples = 2 * dim_}, 0, noise};
  probe.options.bound.k = 1;
  probe.rows = request.rows;
  probe.tuned = request.tuned;
  visit_draws(session, model, q, probe, [this](const WeightedDraws& chunk) {
    probes_.insert(probes_.end(), chunk.gradients.begin(), chunk.gradients.end());
  });
}

void LinearControl::start(Workspace& workspace, Index capacity) {
  sums_.emplace(workspace, dim_, capacity);
  squares_.emplace(workspace, dim_, dim_, capacity, true);
}

void LinearControl::add(const Chunk& chunk) {
  if (sums_) sums_->add(chunk.draws, chunk.noise);
  if (squares_) squares_->add(chunk.draws, chunk.noise, chunk.noise);
}

DenseGradient LinearControl::excess(Index draws) const {
  if (!sums_ || !squares_) return {};
  const auto probes = as_columns(probes_, dim_);
  const Matrix slope = (probes.leftCols(dim_) - probes.rightCols(dim_)) / 2;
  const Vector sums = as_vector(sums_->total());
  Matrix squares = as_rows(squares_->total(), dim_).selfadjointView<Eigen::Lower>();
  squares.diagonal().array() -= static_cast<double>(draws);
  return {flatten(slope * sums),
          flatten(probes.rowwise().mean() * sums.transpose() + slope * squares)};
}

}  // namespace cuelbo::detail
