#include "models/gp/process_ladder.hpp"

namespace cuelbo::detail {
namespace {

/// Each next point is the row farthest from those before. So a larger set holds a smaller one, and
/// a repeated input is never taken twice.
Matrix spread_points(const RowMatrix& inputs, Index most) {
  std::vector<Index> chosen;
  Index next = 0;
  inputs.colwise().squaredNorm().minCoeff(&next);
  Eigen::ArrayXd distances = Eigen::ArrayXd::Constant(inputs.cols(), kernels::kInfinity);
  Eigen::ArrayXd squares(inputs.cols());
  do {
    chosen.push_back(next);
    squares.setZero();
    for (const auto& input : inputs.rowwise())
      squares += (input.transpose().array() - input[next]).square();
    distances = distances.min(squares);
  } while (size_of(chosen) < most && distances.maxCoeff(&next) > 0);
  return inputs(Eigen::all, chosen);
}

}  // namespace

ProcessLadder::ProcessLadder(Session& session, const ProcessData& data,
                             std::optional<Index> inducing, bool integrates)
    : sparse_(session, data), dense_(session, data) {
  constexpr Index kFirstRung = 64;
  // An exact process costs about as much as a sparse one with this many rows for each point.
  constexpr Index kRowsPerPoint = 4;
  const Index rows = data.rows.rows;
  const Index most = inducing.value_or(
      static_cast<Index>(std::clamp(std::sqrt(5e8 / static_cast<double>(rows)), 64.0, 256.0)));
  points_ = spread_points(data.inputs, most);
  has_all_ = points_.cols() < most || points_.cols() == rows;
  const auto is_better_exact = [&](Index size) {
    return integrates && !inducing && data.rows.traits().has_normal_errors() &&
           rows <= kRowsPerPoint * std::min(size, points_.cols());
  };
  Index size =
      inducing.value_or(integrates && !is_better_exact(kFirstRung) ? kFirstRung / 2 : kFirstRung);
  for (; !ends_exact_ && (sizes_.empty() || sizes_.back() < points_.cols()); size *= 2) {
    sizes_.push_back(std::min(size, points_.cols()));
    ends_exact_ = is_better_exact(size);
  }
}

Process& ProcessLadder::use(Index rung) {
  rung_ = rung;
  if (!is_exact()) sparse_.set_points(points_.leftCols(points()));
  return process();
}

}  // namespace cuelbo::detail
