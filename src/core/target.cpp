#include "core/target.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cuelbo/error.hpp"
#include "formula/response.hpp"

namespace cuelbo {

Model::Model(std::shared_ptr<const detail::Target> target)
    : target_(std::move(target)), tuned_(target_->initial_tuned()) {}

std::size_t Model::dim() const { return info().parameters.size(); }

const ModelInfo& Model::info() const { return target_->info(); }

std::vector<std::string> Model::reported() const { return target_->reported(); }

std::vector<double> Model::constrain(std::span<const double> draws) const {
  detail::require_points(draws, dim());
  std::vector<double> values = target_->constrain(draws, tuned_);
  const auto nan = std::ranges::find_if(values, [](double x) { return std::isnan(x); });
  if (nan == values.end()) return values;
  const std::vector<std::string> names = reported();
  const auto at = static_cast<std::size_t>(nan - values.begin());
  throw Error(fmt::format("{} is NaN at draw {}", names[at % names.size()], at / names.size() + 1));
}

Model Model::with_tuned(std::vector<double> values) const {
  const std::vector<Parameter>& tuned = info().tuned;
  if (values.size() != tuned.size()) {
    throw InputError(fmt::format("{} has {} tuned parameters, but {} values were given",
                                 info().call, tuned.size(), values.size()));
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i]) && (values[i] > 0 || !tuned[i].positive)) continue;
    throw InputError(fmt::format("{} must be finite{}, not {}", tuned[i].name,
                                 tuned[i].positive ? " and positive" : "", values[i]));
  }
  Model model = *this;
  model.tuned_ = std::move(values);
  return model;
}

Observations observations_of(std::string response, std::span<const double> values, bool discrete) {
  const detail::Rows rows(values.size());
  rows.require_finite(response, values);
  return {std::move(response), values.size(), 0, discrete, detail::fingerprint(values, rows)};
}

namespace detail {

const Density& density_of(const Model& model) {
  if (const Density* density = model.target()->density()) return *density;
  throw InputError(model.info().call + " has a q of its own form, so only fit and compare take it");
}

Workload Density::draw_workload() const { return {.operations = cost(), .span = cost()}; }

Workload Target::fit_workload(const FitOptions& options) const {
  constexpr double kUsualDraws = 8000;  // most have no gradient, and count as half
  constexpr double kUsualPasses = 100;
  constexpr double kMostDraws = 0x1p23;
  if (density() == nullptr) return {};
  const double stricter = std::max(FitOptions().target_error / options.target_error, 1.0);
  Workload draw = density()->draw_workload();
  draw.operations += static_cast<double>(dim() * 100);
  return draw.times(std::min(kUsualDraws * stricter * stricter, kMostDraws), kUsualPasses);
}

std::vector<std::string> Target::reported() const {
  std::vector<std::string> names;
  names.reserve(info_.parameters.size());
  for (const Parameter& parameter : info_.parameters) names.push_back(parameter.name);
  return names;
}

std::vector<double> Target::constrain(std::span<const double> draws,
                                      std::span<const double> /*tuned*/) const {
  std::vector<double> values(draws.begin(), draws.end());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (info_.parameters[i % to_size(dim())].positive) values[i] = std::exp(values[i]);
  }
  return values;
}

void require_points(std::span<const double> points, std::size_t dim) {
  if (dim == 0) throw InputError("there are no unknowns to take points");
  if (points.size() % dim != 0) {
    throw InputError(fmt::format("{} numbers are not a whole number of points in {} dimensions",
                                 points.size(), dim));
  }
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (std::isfinite(points[i])) continue;
    throw InputError(
        fmt::format("coordinate {} of point {} is {}", i % dim + 1, i / dim + 1, points[i]));
  }
}

ModelInfo describe_synthetic(std::string_view name, std::size_t dim) {
  ModelInfo info;
  info.call = fmt::format("{}(dim={})", name, dim);
  for (std::size_t i = 1; i <= dim; ++i) info.parameters.push_back({fmt::format("z{}", i), ""});
  return info;
}

kernels::NormalDensity expand_normal(Workspace& workspace, std::span<const double> mean,
                                     std::span<const double> sd, std::span<const double> centre) {
  kernels::NormalDensity stage;
  stage.rows = size_of(mean);
  std::vector<double> slope(mean.size());
  std::vector<double> precision(mean.size());
  for (std::size_t i = 0; i < mean.size(); ++i) {
    if (std::isinf(sd[i])) continue;
    const double distance = (centre[i] - mean[i]) / sd[i];
    stage.constant -= 0.5 * distance * distance + std::log(sd[i]) + kernels::kHalfLogTwoPi;
    slope[i] = -distance / sd[i];
    precision[i] = 1 / (sd[i] * sd[i]);
  }
  stage.slope = workspace.reals(slope);
  stage.precision = workspace.reals(precision);
  return stage;
}

void add_normal(Backend& backend, kernels::NormalDensity stage, const Chunk& chunk) {
  stage.draws = chunk.draws;
  stage.deviation = chunk.deviation;
  stage.log_weights = chunk.log_weights;
  stage.gradient = chunk.gradient;
  backend.run(stage);
}

}  // namespace detail
}  // namespace cuelbo
