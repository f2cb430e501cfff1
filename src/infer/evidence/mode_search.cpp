#include "infer/evidence/mode_search.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <numeric>

#include "core/drawn_prior.hpp"
#include "core/slices.hpp"
#include "infer/evidence/climb.hpp"

namespace cuelbo::detail {
namespace {

/// Beyond this, a mode takes the frame's shape in place of a Hessian.
constexpr Index kMostExpanded = 256;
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

bool matters(const LocalMode& mode, const LocalMode& heaviest) {
  // On a ridge Laplace's mass means little, so a mode of the same height counts as well.
  return mode.log_mass > heaviest.log_mass - kNegligibleMode ||
         std::abs(mode.height - heaviest.height) < 1;
}

/// Where each coordinate can be, with the others at the frame's origin: a histogram of `function`
/// along its axis, on cells that widen geometrically.
class AxisProfiles {
 public:
  AxisProfiles(const std::function<Vector(const Matrix&)>& function, const Frame& frame)
      : frame_(frame), log_masses_(kCells, frame.sds.size()) {
    Matrix points = frame.origin.replicate(1, log_masses_.size());
    for (Index i = 0; i < points.cols(); ++i) {
      const Index j = i / kCells;
      points(j, i) += frame.sds[j] * offset(static_cast<double>(i % kCells) + 0.5);
    }
    log_masses_.reshaped() = function(points);
  }

  /// Each coordinate from its own histogram, with the function times `power`.
  [[nodiscard]] Matrix draw(Index count, double power, Random& random) const {
    Matrix points(frame_.sds.size(), count);
    std::vector<double> totals(kCells);
    for (Index j = 0; j < points.rows(); ++j) {
      const double peak = log_masses_.col(j).maxCoeff();
      for (Index cell = 0; cell < kCells; ++cell) {
        const auto edge = static_cast<double>(cell);
        totals[to_size(cell)] =
            std::exp(power * (log_masses_(cell, j) - peak)) * (offset(edge + 1) - offset(edge));
      }
      std::partial_sum(totals.begin(), totals.end(), totals.begin());
      for (double& z : points.row(j)) {
        const auto cell =
            std::ranges::lower_bound(totals, random.uniform() * totals.back()) - totals.begin();
        z = frame_.origin[j] + frame_.sds[j] * offset(static_cast<double>(cell) + random.uniform());
      }
    }
    return points;
  }

 private:
  static constexpr Index kCells = 96;
  /// In sds. The last cells reach about a million.
  static double offset(double cell) { return 2 * std::sinh(0.29 * (cell - kCells / 2.0)); }

  const Frame& frame_;
  Matrix log_masses_;
};

/// Every other point is one of the draws. The rest take each coordinate from a different draw, so
/// that later rounds and other seeds do not run out of new places.
Matrix recombine(std::span<const double> given, Index dim, Index count, Random& random) {
  const auto draws = as_columns(given, dim);
  const auto any = [&] { return static_cast<Index>(random() % to_size(draws.cols())); };
  Matrix points(dim, count);
  for (Index i = 0; i < count; ++i) {
    const Index whole = any();
    for (Index j = 0; j < dim; ++j) points(j, i) = draws(j, i % 2 == 0 ? whole : any());
  }
  return points;
}

/// Starts from the prior, from flattened copies of the posterior, from about the origin, from ever
/// further around the fit, and from among the modes so far.
///
/// A narrow mode's basin is too small for a few hundred starts to hit. So half of them are each
/// chosen from many, as the one that is highest above what the known modes lead us to expect.
class Starts {
 public:
  Starts(LogDensity& density, const Frame& frame, const Model& model, Index screened)
      : screened_(screened), density_(density), frame_(frame), drawn_(prior_draws_of(model)) {
    if (density.dim() > kMostExpanded) return;
    if (model.target()->abilities().likelihood) {
      prior_.emplace([&](const Matrix& z) { return density.log_prior(z); }, frame);
    } else {
      posterior_.emplace([&](const Matrix& z) { return density(z, false).values; }, frame);
    }
  }

  [[nodiscard]] Matrix draw(Index count, const std::vector<LocalMode>& known, Random random) const {
    const Index each = count / 8;
    Matrix starts(density_.dim(), count);
    for (Index kind = 0; kind < 4; ++kind) {
      starts.middleCols(2 * kind * each, each) = draw_kind(kind, each, known, random);
      starts.middleCols((2 * kind + 1) * each, each) =
          screen(draw_kind(kind, each * screened_, known, random), known);
    }
    if (known.empty()) starts.col(0) = frame_.origin;
    return starts;
  }

 private:
  /// Each is set against others that are about as far from the known modes, so that tails which are
  /// merely heavier than a normal's do not always win.
  [[nodiscard]] Matrix screen(const Matrix& many, const std::vector<LocalMode>& known) const {
    constexpr std::size_t kMostKnown = 8;
    if (screened_ == 1) return many;
    Vector expected = -0.5 * frame_.whiten(many).colwise().squaredNorm();
    for (const LocalMode& mode : std::span(known).first(std::min(known.size(), kMostKnown))) {
      const Frame own{.origin = mode.place, .sds = {}, .factor = mode.covariance.llt().matrixL()};
      const Vector near =
          mode.height - known[0].height - 0.5 * own.whiten(many).colwise().squaredNorm().array();
      if (near.allFinite()) expected = expected.cwiseMax(near);
    }
    const Vector surprises = density_(many, false).values - expected;
    std::vector<Index> order(to_size(many.cols()));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index i) { return expected[i]; });
    Matrix chosen(many.rows(), many.cols() / screened_);
    for (Index i = 0; i < chosen.cols(); ++i) {
      chosen.col(i) = many.col(
          std::ranges::max(std::span(order).subspan(to_size(i * screened_), to_size(screened_)), {},
                           [&](Index own) { return surprises[own]; }));
    }
    return chosen;
  }

  [[nodiscard]] Matrix draw_kind(Index kind, Index count, const std::vector<LocalMode>& known,
                                 Random& random) const {
    const bool among = kind == 1 && known.size() > 1;
    if (kind == 0 && !drawn_.empty()) return recombine(drawn_, density_.dim(), count, random);
    if (kind < 2 && !among && prior_) return prior_->draw(count, 1, random);
    if (kind < 2 && !among && posterior_)
      return posterior_->draw(count, kind == 0 ? 0.03 : 0.001, random);
    Matrix noise = Matrix::NullaryExpr(density_.dim(), count, [&] { return random.normal(); });
    if (kind == 2) return 2 * noise;
    for (auto own : noise.colwise()) {
      if (!among) {
        own *= 2 * std::pow(100, random.uniform());
        continue;
      }
      // Between two modes, and about as far to the side as they are apart.
      const Vector one = frame_.whiten(known[random() % known.size()].place);
      const Vector apart = frame_.whiten(known[random() % known.size()].place) - one;
      own = one + random.uniform() * apart +
            (2 + random.uniform() * apart.norm() / std::sqrt(apart.size())) * own;
    }
    return frame_.place(noise);
  }

  Index screened_;
  LogDensity& density_;
  const Frame& frame_;
  std::span<const double> drawn_;
  std::optional<AxisProfiles> prior_;
  std::optional<AxisProfiles> posterior_;
};

}  // namespace

Frame Frame::about(const Located& located) {
  Frame frame{.origin = located.mean, .sds = located.sds};
  if (located.normal && located.mean.size() <= kMostExpanded) frame.factor = located.normal->factor;
  return frame;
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
    std::vector<Peak> peaks = climb_together(whitened, frame.whiten(starts), plan.tolerance);
    std::ranges::stable_sort(peaks, std::greater(), &Peak::height);
    for (const Peak& peak : peaks) {
      auto own = std::ranges::find_if(found, [&](const Expansion& known) {
        return peak.height < known.mode.height + 1 && known.holds(peak.place);
      });
      if (own == found.end() && size_of(found) < plan.most_modes) {
        own = found.insert(found.end(), expand_peak(whitened, peak, plan.tolerance));
      } else if (own == found.end()) {
        overflows = true;
        own = std::ranges::min_element(found, {}, [](const Expansion& e) { return e.mode.height; });
        if (peak.height < own->mode.height + 1) continue;
        *own = expand_peak(whitened, peak, plan.tolerance);
      }
      ++own->mode.hits;
    }
    if (found.empty()) return survey;
    std::ranges::stable_sort(found, std::greater(),
                             [](const Expansion& e) { return e.mode.log_mass; });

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
       const Peak& top : climb_together(within_slices, axes.whiten(starts), kTolerance))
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
