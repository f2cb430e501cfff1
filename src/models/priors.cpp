#include "models/priors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "cuelbo/error.hpp"
#include "io/text.hpp"
#include "models/likelihood_traits.hpp"

namespace cuelbo::detail {
namespace {

/// The typical value and variation of the linear predictor.
struct PredictorScale {
  double level = 0;
  double spread = 1;
};

/// The sd, or failing that the size, so that even a constant column has a unit that scales with it.
double unit_of(const Moments& moments) {
  if (moments.sd > 0) return moments.sd;
  return moments.rms > 0 ? moments.rms : 1;
}

double log_mean_exp(const std::vector<double>& values) {
  if (values.empty()) return 0;
  const double largest = std::ranges::max(values);
  double sum = 0;
  for (const double value : values) sum += std::exp(value - largest);
  return largest + std::log(sum / static_cast<double>(values.size()));
}

PredictorScale predictor_scale(const RegressionSpec& spec) {
  if (models_successes(spec.likelihood)) return {};
  if (has_identity_link(spec.likelihood)) {
    std::vector<double> residual = spec.response;
    for (std::size_t i = 0; i < spec.offset.size(); ++i) residual[i] -= spec.offset[i];
    const Moments moments = column_moments(residual, 1)[0];
    return {.level = moments.mean, .spread = unit_of(moments)};
  }
  double mean = column_moments(spec.response, 1)[0].mean;
  // Half a count keeps the level finite when every count is zero.
  if (models_counts(spec.likelihood)) mean += 0.5 / static_cast<double>(spec.response.size());
  return {.level = std::log(mean) - log_mean_exp(spec.offset)};
}

void set_default_priors(RegressionSpec& spec, bool intercept, const std::vector<Moments>& moments) {
  const double level = spec.level;
  const double spread = spec.spread;
  if (has_identity_link(spec.likelihood)) spec.dispersion_prior_scale = kPriorWidth * spread;
  if (!intercept) {
    // The slopes must then reach the level as well.
    for (std::size_t j = 0; j < moments.size(); ++j) {
      spec.prior_sd[j] =
          kPriorWidth * std::hypot(spread, level) / (moments[j].rms > 0 ? moments[j].rms : 1);
    }
    return;
  }
  // The intercept must be able to cancel what each slope adds at its column's mean.
  double reach = 1;
  spec.intercept_variances.assign(moments.size(), std::pow(kPriorWidth * spread, 2));
  for (std::size_t j = 1; j < moments.size(); ++j) {
    spec.prior_sd[j] = kPriorWidth * spread / unit_of(moments[j]);
    spec.intercept_variances[j] = std::pow(spec.prior_sd[j] * moments[j].mean, 2);
    reach = std::hypot(reach, moments[j].mean / unit_of(moments[j]));
  }
  spec.prior_mean[0] = level;
  spec.prior_sd[0] = kPriorWidth * spread * reach;
}

void require_representable(std::string_view parameter, double mean, double scale) {
  if (std::isfinite(mean) && std::isnormal(scale)) return;
  throw InputError(
      fmt::format("the prior of {} is too wide or too narrow to represent; rescale the data or "
                  "choose a moderate prior_scale",
                  in_quotes(parameter)));
}

}  // namespace

void assign_priors(RegressionSpec& spec, const Design& design, const std::vector<Moments>& moments,
                   std::optional<double> prior_scale) {
  const PredictorScale scale = predictor_scale(spec);
  spec.level = scale.level;
  spec.spread = scale.spread;
  spec.prior_mean.assign(design.columns.size(), 0.0);
  spec.prior_sd.assign(design.columns.size(), prior_scale.value_or(0));
  if (!prior_scale) {
    set_default_priors(spec, design.intercept, moments);
  } else if (has_identity_link(spec.likelihood)) {
    spec.dispersion_prior_scale = *prior_scale;
  }

  std::vector<Parameter>& parameters = spec.info.parameters;
  for (std::size_t j = 0; j < design.columns.size(); ++j) {
    const DesignColumn& column = design.columns[j];
    require_representable(column.name, spec.prior_mean[j], spec.prior_sd[j]);
    parameters.push_back(
        {.name = column.name,
         .prior = fmt::format("Normal({:.4g}, {:.4g})", spec.prior_mean[j], spec.prior_sd[j]),
         .centre = column.centre,
         .scale = column.scale});
  }
  if (has_identity_link(spec.likelihood)) {
    require_representable("sigma", 0, spec.dispersion_prior_scale);
    parameters.push_back({.name = "sigma",
                          .prior = fmt::format("HalfNormal({:.4g})", spec.dispersion_prior_scale),
                          .positive = true});
  } else if (spec.likelihood == Likelihood::negbin || spec.likelihood == Likelihood::gamma) {
    parameters.push_back({.name = spec.likelihood == Likelihood::negbin ? "phi" : "shape",
                          .prior = "Exponential(1)",
                          .positive = true});
  }
}

}  // namespace cuelbo::detail
