#include "infer/evidence/log_density.hpp"

#include "estimate/faults.hpp"
#include "estimate/points.hpp"
#include "infer/common/budget.hpp"

namespace cuelbo::detail {
namespace {

Evaluated without_faults(Evaluated at) {
  silence_faults({at.values.data(), to_size(at.values.size())});
  return at;
}

}  // namespace

BatchFunction with_differences(std::function<Vector(const Matrix&)> function, Vector steps) {
  return [f = std::move(function), h = std::move(steps)](const Matrix& points, bool slopes) {
    if (!slopes) return Evaluated{f(points)};
    const Index dim = points.rows();
    const Index each = 2 * dim + 1;
    Matrix moved(dim, each * points.cols());
    for (Index i = 0; i < moved.cols(); ++i) {
      moved.col(i) = points.col(i / each);
      if (const Index j = i % each / 2; j < dim) moved(j, i) += i % each % 2 == 0 ? h[j] : -h[j];
    }
    const Vector values = f(moved);
    Evaluated result{Vector(points.cols()), Matrix(dim, points.cols())};
    for (Index i = 0; i < points.cols(); ++i) {
      const double* own = values.data() + i * each;
      result.values[i] = own[2 * dim];
      for (Index j = 0; j < dim; ++j)
        result.slopes(j, i) = (own[2 * j] - own[2 * j + 1]) / (2 * h[j]);
    }
    return result;
  };
}

LogDensity::LogDensity(Session& session, const Located& located)
    : session_(session),
      model_(located.model),
      centre_(located.mean),
      sds_(located.sds),
      own_(session.sibling()) {
  const Backend::InDouble precision(session.backend());
  evaluator_ = density_of(model_).bind(session.backend());
}

double LogDensity::cost() const {
  constexpr double kCoordinateCost = 100;
  const Abilities able = model_.target()->abilities();
  const double one = work_of(model_) + kCoordinateCost * static_cast<double>(dim());
  return able.gradient ? one : one * static_cast<double>(dim());
}

Evaluated LogDensity::operator()(const Matrix& points, bool slopes) {
  if (!slopes || model_.target()->abilities().gradient)
    return without_faults(evaluate(points, slopes));
  return with_differences(
      [this](const Matrix& z) { return without_faults(evaluate(z, false)).values; }, 1e-4 * sds_)(
      points, true);
}

Vector LogDensity::log_prior(const Matrix& points) {
  return without_faults(evaluate(points, false, true)).values;
}

Evaluated LogDensity::evaluate(const Matrix& points, bool slopes, bool prior_alone) {
  constexpr Index kChunkNumbers = 1 << 16;
  const Index chunk = kernels::round_up(kChunkNumbers / dim() + 1, 3 * kernels::kDrawPadding);
  const Index count = points.cols();
  Evaluated result{Vector(count), Matrix(dim(), slopes ? count : 0)};
  // The likelihood is taken out again, so one row of many will do.
  constexpr Index kManyRows = 16;
  const std::vector<Index> rows(prior_alone && model_.target()->abilities().rows > kManyRows ? 1
                                                                                             : 0);
  const Backend::InDouble precision(session_.backend());
  for (Index first = 0; first < count; first += chunk) {
    const Index draws = std::min(chunk, count - first);
    require_budget(session_, draws);
    const Matrix deviations = points.middleCols(first, draws).colwise() - centre_;
    PointValues own;
    {
      const Session::Busy busy(session_);
      own = evaluate_points(*own_, *evaluator_,
                            {.centre = {centre_.data(), to_size(dim())},
                             .gradient = slopes,
                             .rows = rows,
                             .tuned = model_.tuned()},
                            {deviations.data(), to_size(deviations.size())}, prior_alone);
    }
    session_.advance(draws);
    result.values.segment(first, draws) = as_vector(own.log_densities);
    if (slopes) result.slopes.middleCols(first, draws) = as_columns(own.gradients, dim());
  }
  return result;
}

void require_budget(const Session& session, Index evaluations) {
  if (session.affordable() < evaluations) throw OutOfBudget();
}

}  // namespace cuelbo::detail
