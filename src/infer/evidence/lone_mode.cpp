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

/// Lines out from the mode. Each is a run of points, the nearest first.
struct Rays {
  Matrix points;
  Index steps;
};

Matrix ends_in_random_directions(const Frame& frame, Random& random) {
  constexpr Index kRays = 16;
  Matrix ends = Matrix::NullaryExpr(frame.origin.size(), kRays, [&] { return random.normal(); });
  for (double sds = 8; auto own : ends.colwise()) own *= std::exchange(sds, 1.4 * sds) / own.norm();
  return frame.place(ends);
}

Rays rays_to(const Matrix& ends, const Frame& frame) {
  constexpr std::array kShares{0.15, 0.35, 0.55, 0.75, 1.0};
  constexpr Index kSteps = kShares.size();
  return {Matrix::NullaryExpr(ends.rows(), kSteps * ends.cols(),
                              [&](Index j, Index i) {
                                return frame.origin[j] +
                                       kShares[to_size(i % kSteps)] *
                                           (ends(j, i / kSteps) - frame.origin[j]);
                              }),
          kSteps};
}

/// Both ways along each axis, in fine steps, since a second mode often differs in one unknown.
Rays rays_along_axes(const Frame& frame) {
  constexpr Index kSteps = 32;
  const Index dim = frame.origin.size();
  Matrix points = frame.origin.replicate(1, 2 * dim * kSteps);
  for (Index ray = 0; ray < 2 * dim; ++ray) {
    double reach = (ray % 2 == 0 ? 2.5 : -2.5) * frame.sds[ray / 2];
    for (Index step = 0; step < kSteps; ++step) {
      points(ray / 2, ray * kSteps + step) += reach;
      reach *= step < 20 ? 1.15 : 1.5;
    }
  }
  return {std::move(points), kSteps};
}

class BriefSearch {
 public:
  BriefSearch(const Job& job, LogDensity& density)
      : model_(job.model), density_(density), random_(job.options.seed, Purpose::modes) {}

  std::optional<LoneMode> run(const Located& start) {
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
    add_rises(rays_to(ends_in_random_directions(frame, random_), frame));
    seen_.back().in_random_directions = true;
    add_rises(rays_to(best, frame));
    add_rises(rays_along_axes(frame));
    // A prior's spike is usually where a fit starts, and is too narrow for any ray to meet.
    Matrix at_start = mode.place.replicate(1, mode.place.size());
    at_start.diagonal() = start.mean;
    look_at(std::move(at_start));

    // In this frame a broad region has gentle slopes, so the tolerance is tight.
    const Survey others = climb(frame, choose_rises(), {.steps = 100, .home = 3});
    if (others.peaks >= kMostPeaks || (others.peaks > 0 && matters(others.modes[0], mode)) ||
        highest_ > mode.height + kAboveMode)
      return {};
    return LoneMode{mode, std::move(seen_)};
  }

 private:
  Evaluated evaluate(const Matrix& points, bool slopes) {
    Evaluated at = density_(points, slopes);
    highest_ = std::max(highest_, at.values.maxCoeff());
    return at;
  }

  const Probes& look_at(Matrix points) {
    Vector values = evaluate(points, false).values;
    return seen_.emplace_back(Probes{std::move(points), std::move(values)});
  }

  Matrix best_scattered(const Frame& frame) {
    constexpr Index kScattered = 384;
    constexpr Index kKept = 48;
    const auto& [points, values, is_random] =
        look_at(Starts(density_, frame, model_, 1).scatter(kScattered, random_));
    return points(Eigen::all, highest_of(values, kKept));
  }

  Survey climb(const Frame& frame, const Matrix& starts, const ClimbLimits& limits) {
    if (starts.cols() == 0) return {};
    return search_modes([&](const Matrix& points, bool slopes) { return evaluate(points, slopes); },
                        frame,
                        {.starts = [&](int, const std::vector<LocalMode>&) { return starts; },
                         .climbs = limits,
                         .most_modes = kMostPeaks + 1});
  }

  /// Of each ray, the highest point at which it has risen again.
  void add_rises(Rays rays) {
    const auto& [points, values, is_random] = look_at(std::move(rays.points));
    for (Index first = 0; first < values.size(); first += rays.steps) {
      Index top = -1;
      for (Index i = first + 1; i < first + rays.steps; ++i) {
        if (values[i] > values[i - 1] && (top < 0 || values[i] > values[top])) top = i;
      }
      if (top >= 0) rises_.push_back({.place = points.col(top), .height = values[top]});
    }
  }

  /// The highest may all lie on the mode's own curved ridge, so half are spread through the rest.
  Matrix choose_rises() {
    constexpr Index kHalf = 8;
    std::ranges::stable_sort(rises_, std::greater(), &Peak::height);
    const Index rest = std::max(size_of(rises_) - kHalf, kHalf);
    Matrix starts(density_.dim(), std::min(size_of(rises_), 2 * kHalf));
    for (Index i = 0; i < starts.cols(); ++i)
      starts.col(i) = rises_[to_size(i < kHalf ? i : kHalf + (i - kHalf) * rest / kHalf)].place;
    return starts;
  }

  const Model& model_;
  LogDensity& density_;
  Random random_;
  std::vector<Probes> seen_;
  std::vector<Peak> rises_;
  double highest_ = -kernels::kInfinity;
};

}  // namespace

std::optional<LoneMode> find_lone_mode(const Job& job, LogDensity& density, const Located& start) {
  return BriefSearch(job, density).run(start);
}

}  // namespace cuelbo::detail
