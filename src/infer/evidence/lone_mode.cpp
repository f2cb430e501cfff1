#include "infer/evidence/lone_mode.hpp"

#include <algorithm>
#include <numeric>

#include "infer/evidence/starts.hpp"

namespace cuelbo::detail {
namespace {

/// Even peaks that hold no mass are a warning, as there may be more of them.
constexpr Index kMostPeaks = 3;

/// The places of the `count` highest values, the highest first.
std::vector<Index> highest_of(const Vector& values, Index count) {
  std::vector<Index> order(to_size(values.size()));
  std::iota(order.begin(), order.end(), 0);
  const auto is_higher = [&](Index a, Index b) {
    return std::pair(-values[a], a) < std::pair(-values[b], b);
  };
  const auto end = order.begin() + std::min(count, values.size());
  std::nth_element(order.begin(), end, order.end(), is_higher);
  order.erase(end, order.end());
  std::ranges::sort(order, is_higher);
  return order;
}

class BriefSearch {
 public:
  BriefSearch(const Job& job, LogDensity& density)
      : model_(job.model), density_(density), random_(job.options.seed, Purpose::modes) {}

  std::optional<LocalMode> run(const Located& start) {
    constexpr Index kFirstClimbs = 6;
    Matrix best = best_scattered(Frame::about(start));
    const Vector centre = best.rowwise().mean();
    const Vector spread = (best.colwise() - centre).rowwise().norm() / std::sqrt(best.cols());
    Matrix starts = best.leftCols(kFirstClimbs);
    // A callback's start may be the only place where it has a density.
    if (model_.target()->abilities().calls_back) starts.col(kFirstClimbs - 1) = start.mean;
    const std::optional<LocalMode> first =
        climb({.origin = centre, .sds = (spread.array() > 0).select(spread, 1)}, starts, 0.1);
    if (!first) return {};

    const Frame frame = Frame::about(*first);
    // With no prior to draw from, the density's own profiles serve, and those are better from here.
    if (!model_.target()->abilities().likelihood) best = best_scattered(frame);
    starts = beyond_valleys(*first, frame, best);
    // In this frame a broad region has gentle slopes, which must not pass for peaks.
    const std::optional<LocalMode> mode =
        starts.cols() > 1 ? climb(frame, starts, SearchPlan().tolerance) : first;
    if (!mode || frame.whiten(mode->place).norm() > 1 || highest_ > mode->height + kAboveMode)
      return {};
    return mode;
  }

 private:
  Evaluated evaluate(const Matrix& points, bool slopes) {
    Evaluated at = density_(points, slopes);
    highest_ = std::max(highest_, at.values.maxCoeff());
    return at;
  }

  Matrix best_scattered(const Frame& frame) {
    constexpr Index kScattered = 512;
    constexpr Index kKept = 64;
    const Matrix points = Starts(density_, frame, model_, 1).scatter(kScattered, random_);
    return points(Eigen::all, highest_of(evaluate(points, false).values, kKept));
  }

  std::optional<LocalMode> climb(const Frame& frame, const Matrix& starts, double tolerance) {
    const Survey survey = search_modes(
        [&](const Matrix& points, bool slopes) { return evaluate(points, slopes); }, frame,
        {.starts = [&](int, const std::vector<LocalMode>&) { return starts; },
         .tolerance = tolerance,
         .most_modes = kMostPeaks + 1,
         .most_steps = 100});
    if (survey.modes.size() != 1 || survey.peaks > kMostPeaks) return {};
    return survey.modes[0];
  }

  /// The mode, and then points at which a ray from it has risen again.
  Matrix beyond_valleys(const LocalMode& mode, const Frame& frame, const Matrix& ends) {
    constexpr std::array kShares{0.15, 0.35, 0.55, 0.75, 1.0};
    constexpr Index kSteps = kShares.size();
    constexpr Index kRandomRays = 16;
    constexpr Index kMostClimbs = 15;
    Matrix directions =
        Matrix::NullaryExpr(ends.rows(), kRandomRays, [&] { return random_.normal(); });
    for (double sds = 8; auto own : directions.colwise())
      own *= std::exchange(sds, 1.2 * sds) / own.norm();
    Matrix rays(ends.rows(), ends.cols() + kRandomRays);
    rays << ends, frame.place(directions);
    rays.colwise() -= mode.place;
    const Index count = rays.cols();
    Matrix points(rays.rows(), kSteps * count);
    for (Index step = 0; step < kSteps; ++step)
      points.middleCols(step * count, count) =
          (kShares[to_size(step)] * rays).colwise() + mode.place;
    const Vector values = evaluate(points, false).values;

    std::vector<Index> risen;
    for (Index ray = 0; ray < count; ++ray) {
      Index top = -1;
      for (Index i = ray + count; i < values.size(); i += count) {
        if (values[i] > values[i - count] && (top < 0 || values[i] > values[top])) top = i;
      }
      if (top >= 0) risen.push_back(top);
    }
    // The highest may all lie on the mode's own curved ridge, so these are spread through the rest.
    const std::vector<Index> order = highest_of(values(risen), size_of(risen));
    const Index climbs = std::min(size_of(order), kMostClimbs);
    Matrix starts = mode.place.replicate(1, 1 + climbs);
    for (Index i = 0; i < climbs; ++i)
      starts.col(1 + i) = points.col(risen[to_size(order[to_size(i * size_of(order) / climbs)])]);
    return starts;
  }

  const Model& model_;
  LogDensity& density_;
  Random random_;
  double highest_ = -kernels::kInfinity;
};

}  // namespace

std::optional<LocalMode> find_lone_mode(const Job& job, LogDensity& density, const Located& start) {
  return BriefSearch(job, density).run(start);
}

}  // namespace cuelbo::detail
