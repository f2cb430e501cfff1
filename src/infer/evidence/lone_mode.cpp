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
    const Survey first = climb({.origin = centre, .sds = (spread.array() > 0).select(spread, 1)},
                               starts, {.tolerance = 0.1, .steps = 100});
    if (first.modes.size() != 1 || first.peaks > kMostPeaks) return {};

    const LocalMode& mode = first.modes[0];
    const Frame frame = Frame::about(mode);
    // With no prior to draw from, the density's own profiles serve, and those are better from here.
    if (!model_.target()->abilities().likelihood) best = best_scattered(frame);
    // In this frame a broad region has gentle slopes, so the tolerance is tight.
    const Survey others =
        climb(frame, beyond_valleys(mode, frame, best), {.steps = 100, .home = 3});
    if (others.peaks >= kMostPeaks || (others.peaks > 0 && matters(others.modes[0], mode)) ||
        highest_ > mode.height + kAboveMode)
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

  Survey climb(const Frame& frame, const Matrix& starts, const ClimbLimits& limits) {
    if (starts.cols() == 0) return {};
    return search_modes([&](const Matrix& points, bool slopes) { return evaluate(points, slopes); },
                        frame,
                        {.starts = [&](int, const std::vector<LocalMode>&) { return starts; },
                         .climbs = limits,
                         .most_modes = kMostPeaks + 1});
  }

  /// Points at which a ray from the mode has risen again.
  Matrix beyond_valleys(const LocalMode& mode, const Frame& frame, const Matrix& ends) {
    constexpr std::array kShares{0.15, 0.35, 0.55, 0.75, 1.0};
    constexpr Index kSteps = kShares.size();
    constexpr Index kRandomRays = 16;
    constexpr Index kMostClimbs = 16;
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
    Matrix starts(points.rows(), climbs);
    for (Index i = 0; i < climbs; ++i)
      starts.col(i) = points.col(risen[to_size(order[to_size(i * size_of(order) / climbs)])]);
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
