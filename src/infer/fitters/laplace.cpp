// Laplace's approximation at each mode of a latent field's few unknowns. The modes are climbed by
// finite differences, with the field bounded out.
#include <algorithm>

#include "infer/common/bounds.hpp"
#include "infer/fitters/descend.hpp"
#include "infer/fitters/fitters.hpp"
#include "infer/fitters/mode_normals.hpp"

namespace cuelbo::detail {
namespace {

/// A climb of the log posterior, with the field bounded out.
struct Climb {
  Vector z;
  std::vector<double> trace{};
  Stop stop = Stop::converged;
  Index level = 0;

  [[nodiscard]] double value() const { return trace.back(); }
};

class ModeSearch {
 public:
  ModeSearch(FieldQ& field, const FitOptions& options)
      : field_(field), most_(options.max_iterations.value_or(300)) {}

  /// Climbs on finer levels until the slack is small.
  void ascend_levels(Climb& climb) {
    const double start = climb.value();
    bool climbed = false;
    for (climb.level = 0;; ++climb.level) {
      field_.use_level(climb.level);
      const bool is_top = climb.level == field_.top_level();
      // A level that is too coarse to follow the signal would take it for noise.
      if (!is_top && !climbed && field_.fit(climb.z) < start - 5) continue;
      ascend_level(climb);
      climbed = true;
      if (is_top || field_.slack() <= kSmallSlack) return;
    }
  }

  Matrix curvature_at(const Vector& z) {
    constexpr double kStep = 0.05;
    constexpr Index kMostCorrelated = 16;
    const Index dim = z.size();
    const double peak = field_.fit(z);
    const auto curvature_along = [&](const Vector& direction) {
      const double drop =
          2 * peak - field_.fit(z + kStep * direction) - field_.fit(z - kStep * direction);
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
    return curvature;
  }

 private:
  /// Starts a new trace, and leaves the field fitted at the best.
  void ascend_level(Climb& climb) {
    constexpr double kSmallGain = 0.01;
    climb.trace = {field_.fit(climb.z)};
    climb.stop = Stop::converged;
    for (double before = -kernels::kInfinity; climb.value() - before > kSmallGain;) {
      before = climb.value();
      const Vector origin = climb.z;
      descend([&](const Vector& move, Vector& slope) { return loss(origin + move, slope, climb); },
              origin.size(), 30, 0.05);
      field_.fit(climb.z);
    }
    if (!field_.settled()) climb.stop = Stop::stalled;
  }

  /// At the best q, the ELBO's slope is the same whether or not q moves too.
  std::optional<double> loss(const Vector& z, Vector& gradient, Climb& climb) {
    constexpr double kStep = 1e-4;
    if (size_of(climb.trace) > most_) {
      climb.stop = Stop::iteration_limit;
      return {};
    }
    const double value = field_.fit(z);
    gradient.setZero(z.size());
    // The line search rejects a point that is this much worse without looking at its slope.
    if (!(value > climb.value() - 10)) return std::min(-value, 1e300);
    for (Index i = 0; i < z.size(); ++i) {
      const Vector step = kStep * Vector::Unit(z.size(), i);
      gradient[i] = (field_.elbo(z - step) - field_.elbo(z + step)) / (2 * kStep);
    }
    if (value > climb.value()) {
      climb.z = z;
      climb.trace.push_back(value);
    }
    return gradient.allFinite() ? std::optional(-value) : std::nullopt;
  }

  FieldQ& field_;
  int most_;
};

Fitted fit_modes(const Job& job) {
  const std::shared_ptr<FieldQ> field =
      job.model.target()->offers<LatentField<FieldQ>>()->field(job);
  ModeSearch search(*field, job.options);
  field->use_level(field->top_level());
  std::vector<Climb> climbs;
  for (const auto& [z, elbo] : field->starts()) climbs.push_back({.z = z, .trace = {elbo}});
  require_finite(climbs.empty() ? kernels::kNotANumber : climbs[0].value(), "the ELBO");
  for (Climb& climb : climbs) search.ascend_levels(climb);
  std::ranges::stable_sort(climbs, std::greater(), &Climb::value);

  Fitted fitted;
  fitted.convergence = {.stop = climbs[0].stop,
                        .iterations = static_cast<int>(climbs[0].trace.size()) - 1,
                        .trace = climbs[0].trace};
  fitted.latents = field;
  const double least = climbs[0].value() - kNegligibleNats;
  std::erase_if(climbs, [least](const Climb& climb) { return !(climb.value() >= least); });

  // A climb may have needed a finer level on its way than at its end.
  const Index finest = std::ranges::max(climbs, {}, &Climb::level).level;
  const auto is_served = [&](const Climb& climb) {
    return std::isfinite(field->fit(climb.z)) && field->slack() <= kSmallSlack;
  };
  field->use_level(0);
  while (field->level() < finest && !std::ranges::all_of(climbs, is_served))
    field->use_level(field->level() + 1);

  std::vector<FoundMode> modes;
  modes.reserve(climbs.size());
  for (const Climb& climb : climbs) modes.push_back({climb.z, field->fit(climb.z)});
  field->modes = normals_at(modes, [&](const Vector& z) { return search.curvature_at(z); });
  return fitted;
}

}  // namespace

constexpr Fitter kLaplace{
    .applies = target_offers<LatentField<FieldQ>>,
    .check = [](const Model& model, const FitOptions& options) { take_options(model, options); },
    .fit = fit_modes};

}  // namespace cuelbo::detail
