// The evidence of a hierarchy. A few scales are sampled, and given each draw the effects are
// integrated, so a funnel between the two never has to be covered. Normal effects are integrated
// exactly, independent ones by quadrature, and any others by annealed importance sampling from
// their Laplace approximation. All three weigh a draw by the model's own density.
#include <numbers>

#include "infer/evidence/effects_quadrature.hpp"
#include "infer/evidence/methods.hpp"
#include "infer/evidence/mode_search.hpp"
#include "infer/evidence/population.hpp"

namespace cuelbo::detail {
namespace {

/// Draws of the effects from Laplace approximations, in the coordinates that whiten each.
class LaplaceDraws {
 public:
  LaplaceDraws(Conditionals& conditionals, std::vector<const Laplace*> laplaces, Random& random)
      : conditionals_(conditionals), laplaces_(std::move(laplaces)), random_(random) {}

  /// The log weights after annealing in this many steps, and the draws that they belong to.
  Completed anneal(Index steps) {
    State state = evaluate(noise(), steps > 0);
    Vector log_weights = state.excess / static_cast<double>(steps + 1);
    for (Index step = 1; step <= steps; ++step) {
      move(state, static_cast<double>(step) / static_cast<double>(steps + 1));
      log_weights += state.excess / static_cast<double>(steps + 1);
    }
    for (Index i = 0; const Laplace* own : laplaces_) log_weights[i++] += own->log_volume();
    return {.log_joints = std::move(log_weights), .unknowns = std::move(state.points)};
  }

 private:
  struct State {
    Matrix whitened;
    Matrix points{};
    Vector excess{};  ///< log p + |x|^2 / 2, which is constant if the approximation is exact.
    Matrix force{};   ///< Its slope.
  };

  Matrix noise() {
    return Matrix::NullaryExpr(size_of(conditionals_.structure().effects), size_of(laplaces_),
                               [&] { return random_.normal(); });
  }

  State evaluate(Matrix whitened, bool forces) {
    const std::vector<Index>& effects = conditionals_.structure().effects;
    State state{.whitened = std::move(whitened),
                .points = Matrix(conditionals_.density().dim(), size_of(laplaces_))};
    Vector own;
    for (Index i = 0; const Laplace* laplace : laplaces_) {
      own = state.whitened.col(i);
      laplace->factor.transpose().triangularView<Eigen::Upper>().solveInPlace(own);
      state.points.col(i) = laplace->point;
      state.points.col(i++)(effects) += own;
    }
    const Evaluated at = conditionals_.density()(state.points, forces);
    state.excess = at.values + 0.5 * state.whitened.colwise().squaredNorm().transpose();
    if (!forces) return state;
    state.force = state.whitened;
    for (Index i = 0; const Laplace* laplace : laplaces_) {
      own = at.slopes.col(i)(effects);
      laplace->factor.triangularView<Eigen::Lower>().solveInPlace(own);
      state.force.col(i++) += own;
    }
    return state;
  }

  /// Hamiltonian Monte Carlo whose normal part is an exact rotation, so that only the excess costs
  /// acceptance (Shahbaba et al. 2014). A quarter turn renews a normal draw entirely.
  void move(State& state, double beta) {
    constexpr int kTurns = 3;
    const double angle = std::numbers::pi / 2 / kTurns * (0.5 + 0.5 * random_.uniform());
    Matrix momentum = noise();
    const auto energy = [&](const State& own) -> Vector {
      return 0.5 * (momentum.colwise().squaredNorm() + own.whitened.colwise().squaredNorm())
                       .transpose() -
             beta * own.excess;
    };
    const Vector before = energy(state);
    State next = state;
    for (int turn = 0; turn < kTurns; ++turn) {
      momentum += angle / 2 * beta * next.force;
      Matrix turned = std::cos(angle) * next.whitened + std::sin(angle) * momentum;
      momentum = std::cos(angle) * momentum - std::sin(angle) * next.whitened;
      next = evaluate(std::move(turned), true);
      momentum += angle / 2 * beta * next.force;
    }
    const Vector after = energy(next);
    for (Index i = 0; i < after.size(); ++i) {
      if (!(std::log(random_.uniform()) < before[i] - after[i])) continue;
      state.whitened.col(i) = next.whitened.col(i);
      state.points.col(i) = next.points.col(i);
      state.force.col(i) = next.force.col(i);
      state.excess[i] = next.excess[i];
    }
  }

  Conditionals& conditionals_;
  std::vector<const Laplace*> laplaces_;
  Random& random_;
};

/// The density of the scales, with the effects integrated out.
class Collapsed {
 public:
  Collapsed(Conditionals& conditionals, std::uint64_t seed)
      : conditionals_(conditionals), random_(seed, Purpose::evidence) {}

  /// Smooth enough to climb: Laplace's, or the quadrature's once that is chosen.
  Vector smooth(const Matrix& scales) {
    Vector values = Vector::Constant(scales.cols(), -kernels::kInfinity);
    for_each_found(scales, [&](const std::vector<Index>& places,
                               const std::vector<const Laplace*>& found) {
      for (std::size_t i = 0; i < found.size(); ++i) {
        values[places[i]] = quadrature_ ? quadrature_->integrate(*found[i], random_).log_integral
                                        : found[i]->height + found[i]->log_volume();
      }
    });
    return values;
  }

  /// Makes this the start of later approximations. It fails if the effects have other modes there.
  bool anchor(const Laplace& laplace) {
    conditionals_.anchor(laplace);
    return conditionals_.structure().normal || has_one_mode(laplace);
  }

  /// Chooses how to integrate, at typical scales. It fails if the effects have several modes there,
  /// or are too far from normal.
  bool calibrate(const Vector& scales) {
    constexpr double kMostVariance = 100;
    const Laplace laplace = conditionals_.approximate(scales).front();
    if (!laplace.found() || !anchor(laplace)) return false;
    if (conditionals_.structure().normal) return true;
    if (conditionals_.structure().separable()) {
      const EffectsQuadrature::Result trial =
          quadrature_.emplace(conditionals_).integrate(laplace, random_, true);
      if (trial.covered &&
          std::abs(conditionals_.density()(trial.draw, false).values[0] - trial.expected) < 0.1)
        return true;
      quadrature_.reset();
    }
    const Vector logs =
        LaplaceDraws(conditionals_, std::vector(64, &laplace), random_).anneal(0).log_joints;
    const double variance = (logs.array() - logs.mean()).square().mean();
    if (!(variance < kMostVariance)) return false;
    // Even a small variance needs a few steps, since the approximation's tails may be too light.
    steps_ = 4 + static_cast<Index>(6 * variance);
    return true;
  }

  Completed complete(const Matrix& scales) {
    Completed all{.log_joints = Vector::Constant(scales.cols(), kernels::kNotANumber),
                  .unknowns = Matrix::Zero(conditionals_.density().dim(), scales.cols())};
    for_each_found(
        scales, [&](const std::vector<Index>& places, const std::vector<const Laplace*>& found) {
          const Completed own = quadrature_
                                    ? by_quadrature(found)
                                    : LaplaceDraws(conditionals_, found, random_).anneal(steps_);
          for (Index i = 0; const Index place : places) {
            all.log_joints[place] = own.log_joints[i];
            all.unknowns.col(place) = own.unknowns.col(i++);
          }
        });
    return all;
  }

  [[nodiscard]] bool uses_quadrature() const { return quadrature_.has_value(); }
  /// Of completing one point.
  [[nodiscard]] double cost() const {
    const double of_step = 3 * (conditionals_.density().cost() + 4 * conditionals_.solve_cost());
    return conditionals_.cost() +
           (quadrature_ ? quadrature_->cost() : (static_cast<double>(steps_) + 0.5) * of_step);
  }

 private:
  /// A few at a time, as each holds a factor.
  void for_each_found(const Matrix& scales,
                      const std::function<void(const std::vector<Index>&,
                                               const std::vector<const Laplace*>&)>& use) {
    const auto batch = static_cast<Index>(std::clamp(4e7 / conditionals_.solve_cost(), 8.0, 512.0));
    for (Index first = 0; first < scales.cols(); first += batch) {
      const std::vector<Laplace> laplaces = conditionals_.approximate(
          scales.middleCols(first, std::min(batch, scales.cols() - first)));
      std::vector<Index> places;
      std::vector<const Laplace*> found;
      for (const Laplace& own : laplaces) {
        if (!own.found()) continue;
        places.push_back(first + (&own - laplaces.data()));
        found.push_back(&own);
      }
      if (!found.empty()) use(places, found);
    }
  }

  /// The true density at the draw corrects whatever the quadrature's polynomials missed.
  Completed by_quadrature(const std::vector<const Laplace*>& found) {
    Completed own{.log_joints = Vector(size_of(found)),
                  .unknowns = Matrix(conditionals_.density().dim(), size_of(found))};
    for (Index i = 0; const Laplace* laplace : found) {
      const EffectsQuadrature::Result result = quadrature_.value().integrate(*laplace, random_);
      own.log_joints[i] = result.log_integral - result.expected;
      own.unknowns.col(i++) = result.draw;
    }
    own.log_joints += conditionals_.density()(own.unknowns, false).values;
    return own;
  }

  /// Whether starts at the mode's mirror image and far around it all come back.
  bool has_one_mode(const Laplace& laplace) {
    constexpr Index kStarts = 8;
    const std::vector<Index>& effects = conditionals_.structure().effects;
    const Vector sds = Vector(laplace.factor.diagonal()).cwiseInverse();
    Matrix starts = laplace.point.replicate(1, kStarts);
    for (Index j = 0; const Index effect : effects) {
      starts(effect, 0) *= -1;
      starts(effect, 1) = 0;
      for (Index i = 2; i < kStarts; ++i)
        starts(effect, i) += (i % 2 == 0 ? sds[j] : -sds[j]) * std::pow(3, i / 2);
      ++j;
    }
    return std::ranges::none_of(conditionals_.approximate_from(starts), [&](const Laplace& other) {
      if (!other.arrived) return false;
      const Vector apart = (other.point - laplace.point)(effects);
      // One that is far lower lies in modes that do not matter.
      const auto moved = static_cast<double>((apart.cwiseAbs().array() > sds.array()).count());
      return moved > 0 && other.height > laplace.height - 12 * moved;
    });
  }

  Conditionals& conditionals_;
  Random random_;
  std::optional<EffectsQuadrature> quadrature_;
  Index steps_ = 0;
};

/// The modes of the scales, from the fit, from any modes of the whole posterior, and from around.
Survey survey_scales(const Job& job, const Located& located, const std::vector<Index>& scales,
                     Collapsed& collapsed) {
  const Frame frame{.origin = located.mean(scales), .sds = located.sds(scales)};
  const double of_climb = 30 * static_cast<double>(2 * scales.size() + 1) * collapsed.cost();
  const auto count =
      static_cast<Index>(std::clamp(work_allowed(job.options) / 20 / of_climb, 1.0, 64.0));
  const auto draw_starts = [&](int /*round*/, const std::vector<LocalMode>& /*known*/) {
    const auto known = located.survey ? std::min<Index>(size_of(located.survey->modes), count) : 0;
    Matrix starts = frame.origin.replicate(1, count + known);
    Random random(job.options.seed, Purpose::start);
    for (Index i = 1; i < count; ++i) {
      const double reach = std::pow(30, random.uniform());
      for (Index j = 0; j < starts.rows(); ++j)
        starts(j, i) += reach * frame.sds[j] * random.normal();
    }
    for (Index i = 0; i < known; ++i)
      starts.col(count + i) = located.survey->modes[to_size(i)].place(scales);
    return starts;
  };
  return search_modes(
      with_differences([&](const Matrix& s) { return collapsed.smooth(s); }, 0.05 * frame.sds),
      frame, {.starts = draw_starts, .climbs = {0.03}, .most_modes = 16});
}

std::optional<Integral> integrate_structured(const Job& job, Fitted& fitted) {
  if (!is_searchable(fitted) || !fitted.density.value().model.target()->abilities().gradient)
    return {};
  Located& located = fitted.density.value();
  if (!located.model.target()->abilities().log_concave) survey_of(job, located);
  job.session.begin("integrating the effects");
  LogDensity density(job.session, located);
  std::optional<Structure> structure =
      find_structure(density, located, {job.options.seed, Purpose::restart});
  if (!structure) return {};
  const std::vector<Index> scales = structure->scales;
  Conditionals conditionals(density, std::move(*structure), located);
  Collapsed collapsed(conditionals, job.options.seed);
  // Past this, even the fewest draws would take many times the usual work.
  const auto is_affordable = [&] { return collapsed.cost() < work_allowed(job.options) / 20; };
  if (!is_affordable()) return {};
  const Laplace first = conditionals.approximate(located.mean(scales)).front();
  if (first.found() && !collapsed.anchor(first)) return {};

  const Survey survey = survey_scales(job, located, scales, collapsed);
  if (survey.modes.empty() || !collapsed.calibrate(survey.modes[0].place) || !is_affordable())
    return {};
  std::vector<WeightedNormal> normals = survey.normals(survey.modes.size());
  // Over many effects, Laplace's small errors add up to move the mode by many sds.
  for (int step = 0; step < 3 && collapsed.uses_quadrature(); ++step) {
    WeightedNormal& best = normals[0];
    const Vector move =
        best.covariance *
        with_differences([&](const Matrix& s) { return collapsed.smooth(s); },
                         0.3 * best.covariance.diagonal().cwiseSqrt())(best.mean, true)
            .slopes;
    if (move.allFinite()) best.mean += move;
  }
  std::optional<Integral> integral = sample_population(
      job, located, DefensiveMixture::about(std::move(normals)),
      [&](const Matrix& s) { return collapsed.complete(s); }, collapsed.cost());
  // Modes that are far lighter than the whole are ripples in a funnel, which the scales span.
  const Survey* whole = located.survey.get();
  if (integral && whole != nullptr && !whole->finished && whole->modes.size() > 16 &&
      whole->modes[0].log_mass > integral->evidence.value - 10)
    integral->findings.add(doubt::kModesRemain, {{"starts", whole->starts}});
  return integral;
}

}  // namespace

const EvidenceMethod kStructured{.name = Evidence::Method::structured,
                                 .integrate = integrate_structured};

}  // namespace cuelbo::detail
