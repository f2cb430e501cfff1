#include "models/gp/hyper_search.hpp"

#include <Eigen/Eigenvalues>

#include "infer/fitters/descend.hpp"

namespace cuelbo::detail {
namespace {

/// A climb of the log posterior, with f bounded out.
struct HyperClimb {
  Vector z;
  std::vector<double> trace{};
  Stop stop = Stop::converged;
  Index rung = 0;

  [[nodiscard]] double value() const { return trace.back(); }
};

class HyperSearch {
 public:
  HyperSearch(ProcessLadder& ladder, const HyperSpace& space, const FitOptions& options)
      : ladder_(ladder), space_(space), most_(options.max_iterations.value_or(300)) {}

  /// The peaks over a grid of lengthscales, at each of several levels of noise. With much noise a
  /// grid alone would never prefer a short lengthscale.
  std::vector<HyperClimb> choose_starts(bool has_noise, Index rows) {
    constexpr int kLengths = 9;
    constexpr std::size_t kMostStarts = 3;
    const Index inputs = space_.inputs();
    const int lengths = space_.free.front().place < inputs ? kLengths : 1;
    const int noises = has_noise && space_.free.back().place == inputs + 1 ? 3 : 1;
    ladder_.use(ladder_.top());
    std::vector<std::pair<HyperClimb, int>> peaks;  // each with its lengthscale's place in the grid
    for (int noise = 0; noise < noises; ++noise) {
      std::vector<HyperClimb> line;
      for (int length = 0; length < lengths; ++length) {
        Vector all = space_.values;
        all.head(inputs) *= std::exp(1 - 0.75 * length);
        all[inputs + 1] *= std::pow(0.2, noise);
        const Vector z = space_.unconstrain(all);
        line.push_back({.z = z, .trace = {log_posterior(z)}});
      }
      for (std::size_t i = 0; i < line.size(); ++i) {
        if ((i == 0 || line[i].value() > line[i - 1].value()) &&
            (i + 1 == line.size() || line[i].value() >= line[i + 1].value()))
          peaks.emplace_back(line[i], static_cast<int>(i));
      }
    }
    std::ranges::stable_sort(peaks, std::greater(), [](const auto& p) { return p.first.value(); });
    // The grid's nearest noise can be wrong by enough to cost about this much.
    const double reach = 20 + (noises > 1 ? 0.75 : 0.1) * static_cast<double>(rows);
    std::vector<HyperClimb> starts;
    std::vector<int> taken;
    for (const auto& [start, place] : peaks) {
      const auto is_near = [own = place](int other) { return std::abs(own - other) < 2; };
      if (starts.size() == kMostStarts || start.value() < peaks[0].first.value() - reach) break;
      if (std::ranges::any_of(taken, is_near)) continue;
      starts.push_back(start);
      taken.push_back(place);
    }
    return starts;
  }

  /// Climbs on higher rungs until the slack is small.
  void ascend_ladder(HyperClimb& climb) {
    const double start = climb.value();
    bool climbed = false;
    for (climb.rung = 0;; ++climb.rung) {
      const Process& process = ladder_.use(climb.rung);
      const bool is_top = climb.rung == ladder_.top();
      // Too few points to follow a short lengthscale would take the signal for noise.
      if (!is_top && !climbed && log_posterior(climb.z) < start - 5) continue;
      ascend_rung(climb);
      climbed = true;
      if (is_top || process.slack() <= kSmallSlack) return;
    }
  }

  /// Laplace's approximation, with the log of its mass as its weight.
  WeightedNormal expand(const Vector& z) {
    constexpr double kStep = 0.05;
    constexpr Index kMostCorrelated = 16;
    // A flat direction is no wider than a prior would let it be.
    constexpr double kLeastCurvature = 0.25;
    const Index dim = z.size();
    const double peak = log_posterior(z);
    const auto curvature_along = [&](const Vector& direction) {
      const double drop =
          2 * peak - log_posterior(z + kStep * direction) - log_posterior(z - kStep * direction);
      return std::isfinite(drop) ? drop / (kStep * kStep) : 0;
    };
    Matrix curvature = Matrix::Zero(dim, dim);
    for (Index i = 0; i < dim; ++i) {
      curvature(i, i) = curvature_along(Vector::Unit(dim, i));
      for (Index j = 0; j < i && dim <= kMostCorrelated; ++j) {
        curvature(i, j) = (curvature_along(Vector::Unit(dim, i) + Vector::Unit(dim, j)) -
                           curvature(i, i) - curvature(j, j)) /
                          2;
      }
    }
    const Eigen::SelfAdjointEigenSolver<Matrix> axes(curvature);
    const Vector variances = axes.eigenvalues().cwiseMax(kLeastCurvature).cwiseInverse();
    return {.weight = peak + 0.5 * variances.array().log().sum(),
            .mean = z,
            .covariance =
                axes.eigenvectors() * variances.asDiagonal() * axes.eigenvectors().transpose()};
  }

 private:
  double log_posterior(const Vector& z) {
    return ladder_.process().fit(space_.at(z)) + space_.log_prior(z);
  }

  /// Starts a new trace, and leaves the process fitted at the best.
  void ascend_rung(HyperClimb& climb) {
    constexpr double kSmallGain = 0.01;
    climb.trace = {log_posterior(climb.z)};
    climb.stop = Stop::converged;
    for (double before = -kernels::kInfinity; climb.value() - before > kSmallGain;) {
      before = climb.value();
      const Vector origin = climb.z;
      descend([&](const Vector& move, Vector& slope) { return loss(origin + move, slope, climb); },
              origin.size(), 30, 0.05);
      log_posterior(climb.z);
    }
    if (!ladder_.process().settled()) climb.stop = Stop::stalled;
  }

  /// At the best q, the ELBO's slope is the same whether or not q moves too.
  std::optional<double> loss(const Vector& z, Vector& gradient, HyperClimb& climb) {
    constexpr double kStep = 1e-4;
    if (size_of(climb.trace) > most_) {
      climb.stop = Stop::iteration_limit;
      return {};
    }
    const double value = log_posterior(z);
    gradient.setZero(z.size());
    // The line search rejects a point that is this much worse without looking at its slope.
    if (!(value > climb.value() - 10)) return std::min(-value, 1e300);
    const auto nearby = [&](const Vector& own) {
      return ladder_.process().elbo(space_.at(own)) + space_.log_prior(own);
    };
    for (Index i = 0; i < z.size(); ++i) {
      const Vector step = kStep * Vector::Unit(z.size(), i);
      gradient[i] = (nearby(z - step) - nearby(z + step)) / (2 * kStep);
    }
    if (value > climb.value()) {
      climb.z = z;
      climb.trace.push_back(value);
    }
    return gradient.allFinite() ? std::optional(-value) : std::nullopt;
  }

  ProcessLadder& ladder_;
  const HyperSpace& space_;
  int most_;
};

}  // namespace

std::vector<WeightedNormal> find_modes(ProcessLadder& ladder, const HyperSpace& space,
                                       bool has_noise, const FitOptions& options, Fit& fit) {
  constexpr double kNegligibleNats = 12;
  constexpr double kSamePlace = 0.3;
  HyperSearch search(ladder, space, options);
  std::vector<HyperClimb> climbs =
      search.choose_starts(has_noise, static_cast<Index>(fit.model.observations.rows));
  if (climbs.empty() || !std::isfinite(climbs[0].value()))
    throw Error(
        "the ELBO is not finite; rescale data that are huge or tiny, or choose milder priors");
  for (HyperClimb& climb : climbs) search.ascend_ladder(climb);
  std::ranges::stable_sort(climbs, std::greater(), &HyperClimb::value);
  fit.trace = climbs[0].trace;
  fit.stop = climbs[0].stop;
  fit.iterations = static_cast<int>(fit.trace.size()) - 1;
  std::erase_if(climbs, [&](const HyperClimb& climb) {
    return !(climb.value() >= fit.trace.back() - kNegligibleNats);
  });

  // A climb may have needed more points on its way than at its end.
  const Index highest = std::ranges::max(climbs, {}, &HyperClimb::rung).rung;
  const auto is_served = [&](const HyperClimb& climb) {
    Process& process = ladder.process();
    return std::isfinite(process.fit(space.at(climb.z))) && process.slack() <= kSmallSlack;
  };
  ladder.use(0);
  while (ladder.rung() < highest && !std::ranges::all_of(climbs, is_served))
    ladder.use(ladder.rung() + 1);
  std::vector<WeightedNormal> modes;
  for (const HyperClimb& climb : climbs) {
    if (std::ranges::none_of(modes, [&](const WeightedNormal& mode) {
          return (mode.mean - climb.z).norm() < kSamePlace;
        }))
      modes.push_back(search.expand(climb.z));
  }
  std::ranges::stable_sort(modes, std::greater(), &WeightedNormal::weight);
  const double heaviest = modes[0].weight;
  for (WeightedNormal& mode : modes) mode.weight = std::exp(mode.weight - heaviest);
  return modes;
}

}  // namespace cuelbo::detail
