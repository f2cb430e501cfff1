#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "core/dispatcher.hpp"
#include "cuelbo/callback.hpp"
#include "estimate/points.hpp"

namespace cuelbo {
namespace {

using namespace detail;

constexpr std::size_t kSteps = 16;

struct Slope {
  double value = kernels::kNotANumber;
  double error = kernels::kInfinity;
};

/// Central differences with steps that shrink fourfold, extrapolated (Richardson). The step whose
/// neighbours agree best is taken, so the coordinate's scale need not be known.
Slope difference(Session& session, const Model& model, std::span<const double> z,
                 std::size_t coordinate) {
  // Powers of two, which add to z with little rounding.
  const int largest = std::ilogb(std::max(std::abs(z[coordinate]), 1.0)) - 2;
  const auto step = [&](std::size_t j) {
    return std::ldexp(1.0, largest - 2 * static_cast<int>(j));
  };
  std::vector<double> deviations(2 * kSteps * z.size());
  for (std::size_t j = 0; j < kSteps; ++j) {
    deviations[2 * j * z.size() + coordinate] = step(j);
    deviations[(2 * j + 1) * z.size() + coordinate] = -step(j);
  }
  const std::vector<double> f = evaluate_points(session, model, z, deviations, false).log_densities;
  const auto central = [&](std::size_t j) { return (f[2 * j] - f[2 * j + 1]) / (2 * step(j)); };
  const auto extrapolated = [&](std::size_t j) { return (16 * central(j + 1) - central(j)) / 15; };
  // Where differences vanish, the last one before shows how coarsely the density is rounded.
  double grain = 0;
  for (std::size_t j = 1; j < kSteps && grain == 0; ++j) {
    if (central(j) == 0) grain = std::abs(f[2 * j - 2] - f[2 * j - 1]) / 4;
  }
  Slope best;
  for (std::size_t j = 0; j + 2 < kSteps; ++j) {
    const double rounding =
        std::max(grain, 0x1p-52 * std::max(std::abs(f[2 * j + 4]), 1.0)) / step(j + 2);
    const double error = std::abs(extrapolated(j + 1) - extrapolated(j)) + rounding;
    if (error < best.error) best = {extrapolated(j + 1), error};
  }
  return best;
}

GradientCheck compare_slopes(Session& session, const Model& model, std::span<const double> z,
                             double tolerance) {
  const ModelInfo& info = model.info();
  session.begin("checking the gradient", static_cast<Index>(2 * kSteps * z.size() + 1));
  PointValues at_z = evaluate_points(session, model, z, std::vector<double>(z.size()), true);
  if (!std::isfinite(at_z.log_densities[0])) {
    throw InputError(fmt::format("the log density of {} is {} at this point; choose another",
                                 info.call, at_z.log_densities[0]));
  }

  GradientCheck check{false, "", {}, std::move(at_z.gradients)};
  for (std::size_t i = 0; i < z.size(); ++i) {
    const Slope slope = difference(session, model, z, i);
    check.numerical.push_back(slope.value);
    const double allowed = tolerance * std::abs(slope.value) + 4 * slope.error;
    if (std::abs(check.supplied[i] - slope.value) <= allowed) continue;
    check.faults.push_back(i);
    check.message += fmt::format("{}the gradient in {} is {:.8g}, but differences give {:.8g}",
                                 check.message.empty() ? "" : "\n", info.parameters[i].name,
                                 check.supplied[i], slope.value);
  }
  check.passed = check.faults.empty();
  if (check.passed) check.message = "the gradient agrees with finite differences";
  return check;
}

}  // namespace

GradientCheck check_gradient(Context& context, const Model& model, std::span<const double> z,
                             double tolerance) {
  const ModelInfo& info = model.info();
  if (!model.target()->abilities().gradient)
    throw InputError(info.call + " has no gradient to check");
  if (z.size() != model.dim()) {
    throw InputError(fmt::format("the point has {} coordinates, but {} has {}", z.size(), info.call,
                                 model.dim()));
  }
  require_points(z, z.size());
  require_between("tolerance", tolerance, 0.0, 1.0);
  if (context.precision() == Precision::f32) {
    throw InputError("differences in f32 are too rough to check a gradient; use an f64 context");
  }
  return context.dispatcher().run(
      [&] { return Workload{.need = density_of(model).draw_workload().need}; },
      [&](Session& session) { return compare_slopes(session, model, z, tolerance); });
}

}  // namespace cuelbo
