#include "infer/evidence/mode_search.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>

#include "core/slices.hpp"
#include "infer/evidence/climb.hpp"
#include "infer/evidence/starts.hpp"

namespace cuelbo::detail {
namespace {

/// In nats: a mode that is lighter than the heaviest by more does not matter.
constexpr double kNegligibleMode = 9;

/// A mode in whitened coordinates.
struct Expansion {
  LocalMode mode;
  Matrix root{};  ///< Its transpose times itself is the precision.
  Matrix inverse_root{};

  [[nodiscard]] LocalMode placed_in(const Frame& frame) const {
    LocalMode own = mode;
    own.place = frame.place(mode.place);
    own.log_mass +=
        frame.log_determinant() + kernels::kHalfLogTwoPi * static_cast<double>(own.place.size());
    if (root.size() == 0) return own;
    const Matrix spread = frame.place(inverse_root).colwise() - frame.origin;
    own.covariance = spread * spread.transpose();
    return own;
  }

  [[nodiscard]] bool holds(const Vector& place) const {
    const Vector apart = place - mode.place;
    if (root.size() > 0) return (root * apart).squaredNorm() < 1;
    return apart.cwiseAbs().maxCoeff() < 3;
  }
};

/// What a step to either side of a peak along each axis shows.
struct Curvature {
  Matrix by_slopes;  ///< Minus the Hessian.
  Vector by_falls;   ///< Its diagonal, from the values.
};

Curvature curvature_at(const BatchFunction& function, const Peak& peak, const Vector& steps) {
  const Index dim = peak.place.size();
  Matrix points = peak.place.replicate(1, 2 * dim);
  points.leftCols(dim).diagonal() -= steps;
  points.rightCols(dim).diagonal() += steps;
  const Evaluated at = function(points, true);
  return {.by_slopes = (at.slopes.leftCols(dim) - at.slopes.rightCols(dim)) *
                       (2 * steps).cwiseInverse().asDiagonal(),
          .by_falls = (2 * peak.height - (at.values.head(dim) + at.values.tail(dim)).array()) /
                      steps.array().square()};
}

Expansion expand_peak(const BatchFunction& function, const Peak& peak, double tolerance) {
  constexpr double kLeastCurvature = 1e-6;
  const Index dim = peak.place.size();
  Expansion own{.mode = {.place = peak.place, .height = peak.height, .log_mass = peak.height}};
  if (dim > kMostExpanded) return own;
  // The curvature over half an sd, so that a kink or a ripple does not pass for the peak's width.
  Vector steps = Vector::Constant(dim, 0.5);
  Vector wide(dim);
  for (int round = 0, unsettled = 1; round < 6 && unsettled > 0; ++round) {
    const Curvature seen = curvature_at(function, peak, steps);
    wide = seen.by_slopes.diagonal();
    unsettled = 0;
    for (Index j = 0; j < dim; ++j) {
      // A step clean over a spike finds only the slopes of the slab beneath it.
      const double by_fall = seen.by_falls[j];
      if (std::isfinite(by_fall) && by_fall > 4 * wide[j] && by_fall * steps[j] * steps[j] > 2)
        wide[j] = by_fall;
      const double better = wide[j] > 0 ? 0.5 / std::sqrt(wide[j]) : 0;
      if (better < steps[j] / 2 || better > 4 * steps[j]) ++unsettled;
      steps[j] = std::clamp(better, steps[j] / 10, steps[j] * 10);
    }
  }
  // Correlations need short steps, as far as the slopes' noise allows.
  Matrix curvature = curvature_at(function, peak, std::min(4 * tolerance, 1.0) * steps).by_slopes;
  curvature = curvature.array().isFinite().select(curvature, 0);
  for (Index j = 0; j < dim; ++j) {
    const double ratio = curvature(j, j) / wide[j];
    if (!(wide[j] > 0) || std::isinf(wide[j]) || (ratio > 0.1 && ratio < 10)) continue;
    curvature.row(j).setZero();
    curvature.col(j) = wide[j] * Vector::Unit(dim, j);
  }
  const Eigen::SelfAdjointEigenSolver<Matrix> axes((curvature + curvature.transpose()) / 2);
  const Vector roots = axes.eigenvalues().cwiseAbs().cwiseMax(kLeastCurvature).cwiseSqrt();
  own.root = roots.asDiagonal() * axes.eigenvectors().transpose();
  own.inverse_root = axes.eigenvectors() * roots.cwiseInverse().asDiagonal();
  own.mode.log_mass -= roots.array().log().sum();
  return own;
}

}  // namespace

Frame Frame::about(const Located& located) {
  Frame frame{.origin = located.mean, .sds = located.sds};
  if (located.normal && located.mean.size() <= kMostExpanded) frame.factor = located.normal->factor;
  return frame;
}

Frame Frame::about(const LocalMode& mode) {
  return {.origin = mode.place,
          .sds = mode.covariance.diagonal().cwiseSqrt(),
          .factor = mode.covariance.llt().matrixL()};
}

double Frame::log_determinant() const {
  return (factor.size() > 0 ? Vector(factor.diagonal()) : sds).array().log().sum();
}

Matrix Frame::place(const Matrix& whitened) const {
  Matrix points = factor.size() > 0 ? Matrix(factor * whitened) : sds.asDiagonal() * whitened;
  return points.colwise() + origin;
}

Matrix Frame::whiten(const Matrix& points) const {
  Matrix whitened = points.colwise() - origin;
  if (factor.size() == 0) return sds.cwiseInverse().asDiagonal() * whitened;
  factor.triangularView<Eigen::Lower>().solveInPlace(whitened);
  return whitened;
}

Matrix Frame::pull_back(const Matrix& slopes) const {
  return factor.size() > 0 ? Matrix(factor.transpose() * slopes) : sds.asDiagonal() * slopes;
}

std::vector<WeightedNormal> Survey::normals(std::size_t most) const {
  std::vector<WeightedNormal> all;
  for (const LocalMode& mode : std::span(modes).first(std::min(most, modes.size()))) {
    all.push_back({.weight = std::exp(mode.log_mass - modes[0].log_mass),
                   .mean = mode.place,
                   .covariance = mode.covariance});
  }
  return all;
}

NamedTable Survey::table() const {
  const auto column = [&](const auto& value_of) {
    std::vector<double> values(modes.size());
    std::ranges::transform(modes, values.begin(), value_of);
    return values;
  };
  const std::vector<double> shares =
      flatten(normalise_logs(as_vector(column(&LocalMode::log_mass))));
  NamedTable own{.name = "modes", .table = {}};
  own.table.add_numbers("share", shares)
      .add_numbers("log_density", column(&LocalMode::height))
      .add_numbers("starts",
                   column([](const LocalMode& m) { return static_cast<double>(m.hits); }));
  return own;
}

bool matters(const LocalMode& mode, const LocalMode& heaviest) {
  // On a ridge Laplace's mass means little, so a mode of the same height counts as well.
  return mode.log_mass > heaviest.log_mass - kNegligibleMode ||
         std::abs(mode.height - heaviest.height) < 1;
}

Survey search_modes(const BatchFunction& function, const Frame& frame, const SearchPlan& plan) {
  constexpr double kRareFind = 0.01;
  Index evaluations = 0;
  const BatchFunction whitened = [&](const Matrix& points, bool /*slopes*/) {
    evaluations += points.cols();
    Evaluated at = function(frame.place(points), true);
    at.slopes = frame.pull_back(at.slopes);
    return at;
  };
  Survey survey;
  std::vector<Expansion> found;
  bool overflows = false;
  for (int round = 0; round < plan.most_rounds; ++round) {
    const Matrix starts = plan.starts(round, survey.modes);
    survey.starts += starts.cols();
    std::vector<Peak> peaks = climb_together(whitened, frame.whiten(starts), plan.climbs);
    std::ranges::stable_sort(peaks, std::greater(), &Peak::height);
    for (const Peak& peak : peaks) {
      auto own = std::ranges::find_if(found, [&](const Expansion& known) {
        return peak.height < known.mode.height + 1 && known.holds(peak.place);
      });
      if (own == found.end() && size_of(found) < plan.most_modes) {
        own = found.insert(found.end(), expand_peak(whitened, peak, plan.climbs.tolerance));
      } else if (own == found.end()) {
        overflows = true;
        own = std::ranges::min_element(found, {}, [](const Expansion& e) { return e.mode.height; });
        if (peak.height < own->mode.height + 1) continue;
        *own = expand_peak(whitened, peak, plan.climbs.tolerance);
      }
      ++own->mode.hits;
    }
    if (found.empty()) return survey;
    std::ranges::stable_sort(found, std::greater(),
                             [](const Expansion& e) { return e.mode.log_mass; });

    survey.peaks = size_of(found);
    survey.modes.clear();
    double mass = 0;
    double lone_mass = 0;
    for (const Expansion& own : found) {
      if (!matters(own.mode, found[0].mode)) continue;
      survey.modes.push_back(own.placed_in(frame));
      const double share = std::exp(own.mode.log_mass - found[0].mode.log_mass);
      mass += share;
      lone_mass += own.mode.hits == 1 ? share : 0;
    }
    const bool is_full = overflows && matters(found.back().mode, found[0].mode);
    survey.finished = lone_mass < kRareFind * mass && !is_full;
    if (is_full || found.size() == 1 || evaluations > plan.most_evaluations) break;
  }
  return survey;
}

bool is_far(const LocalMode& mode, const Located& located) {
  const auto dim = static_cast<double>(located.mean.size());
  return Frame::about(located).whiten(mode.place).squaredNorm() > dim + 4 * std::sqrt(2 * dim) + 9;
}

std::optional<Survey> survey_slices(const Job& job, const Located& located) {
  constexpr double kTolerance = 0.02;
  const auto* slices = located.model.target()->offers<Slices>();
  if (slices == nullptr) return {};
  job.session.begin("searching for modes");
  LogDensity density(job.session, located);
  const Frame axes{.origin = located.mean, .sds = located.sds};
  const std::vector<double> places = slices->slice_places();
  Matrix starts = located.mean.replicate(1, size_of(places));
  starts.row(slices->sliced_unknown()) = as_vector(places);
  const BatchFunction within_slices = [&](const Matrix& points, bool /*slopes*/) {
    Evaluated at = density(axes.place(points), true);
    at.slopes = axes.pull_back(at.slopes);
    at.slopes.row(slices->sliced_unknown()).setZero();
    return at;
  };
  for (Index i = 0;
       const Peak& top : climb_together(within_slices, axes.whiten(starts), {kTolerance}))
    starts.col(i++) = axes.place(top.place);
  Survey survey =
      search_modes(std::ref(density), Frame::about(located),
                   {.starts = [&](int, const std::vector<LocalMode>&) { return starts; },
                    .most_modes = starts.cols()});
  // These starts are not random, so a mode that one alone finds is no sign of more.
  survey.finished = true;
  return survey;
}

const Survey& survey_of(const Job& job, Located& located) {
  // In multiply-adds: about half a second.
  constexpr double kWork = 3e9;
  if (located.survey) return *located.survey;
  job.session.begin("searching for modes");
  LogDensity density(job.session, located);
  const Frame frame = Frame::about(located);
  const auto dim = static_cast<double>(density.dim());
  const double of_step =
      density.cost() + 200 * dim + 4 * static_cast<double>(frame.factor.size()) + 4000;
  const double affordable = kWork / of_step;
  const Index count = kernels::round_up(
      static_cast<Index>(std::clamp(affordable / 100, dim > 1e4 ? 8.0 : 16.0, 256.0)), 8);
  const double screened =
      dim > kMostExpanded ? 1 : std::clamp(affordable / 8 / static_cast<double>(count), 4.0, 128.0);
  const Starts starts(density, frame, located.model, static_cast<Index>(screened));
  const double of_hessian = dim > kMostExpanded ? 0 : 6 * dim * of_step + 30 * dim * dim * dim;
  const SearchPlan plan{
      .starts =
          [&](int round, const std::vector<LocalMode>& known) {
            return starts.draw(count, known, {job.options.seed, Purpose::modes, round});
          },
      .most_rounds = 12,
      .most_evaluations = static_cast<Index>(affordable),
      .most_modes = static_cast<Index>(std::clamp(kWork / (of_hessian + 1), 8.0, 256.0))};
  located.survey = std::make_shared<Survey>(search_modes(std::ref(density), frame, plan));
  return *located.survey;
}

}  // namespace cuelbo::detail
