#include "models/regression/priors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/math/distributions/normal.hpp>
#include <cmath>
#include <cstddef>
#include <numeric>

#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "formula/likelihood_traits.hpp"
#include "models/regression/prior_widening.hpp"

namespace cuelbo::detail {
namespace {

/// The typical value and variation of the linear predictor.
struct PredictorScale {
  double level = 0;
  double spread = 1;

  bool operator==(const PredictorScale&) const = default;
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

std::vector<double> less_offset(std::vector<double> values, const RegressionSpec& spec) {
  for (std::size_t i = 0; i < spec.offset.size(); ++i) values[i] -= spec.offset[i];
  return values;
}

/// The linear predictor that would fit each row alone.
std::vector<double> anchors_of(const RegressionSpec& spec) {
  std::vector<double> anchors = spec.response;
  for (double& y : anchors) y = traits_of(spec.likelihood).observe(y).anchor;
  return anchors;
}

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

PredictorScale predictor_scale(const RegressionSpec& spec) {
  const LikelihoodTraits& traits = traits_of(spec.likelihood);
  if (traits.support.high == 1) return {};
  const std::vector<double> y = traits.transformed(spec.response);
  if (traits.link == Link::identity) {
    const Moments moments = column_moments(less_offset(y, spec), 1)[0];
    return {.level = moments.mean, .spread = unit_of(moments)};
  }
  double mean = column_moments(y, 1)[0].mean;
  // Half a count keeps the level finite when every count is zero.
  if (traits.support.whole) mean += 0.5 / static_cast<double>(spec.response.size());
  return {.level = std::log(mean) - log_mean_exp(spec.offset)};
}

/// The linear predictor that gives the share of successes, less the mean offset.
double level_of_successes(const RegressionSpec& spec) {
  const auto total = [](const std::vector<double>& x) { return std::reduce(x.begin(), x.end()); };
  const auto rows = static_cast<double>(spec.response.size());
  const double trials = spec.trials.empty() ? rows : total(spec.trials);
  const double successes = total(spec.response);
  const double log_odds = std::log((successes + 0.5) / (trials - successes + 0.5));
  const double rarer = 1 / (1 + std::exp(std::abs(log_odds)));
  const double probit =
      std::copysign(boost::math::quantile(boost::math::normal(), rarer), log_odds);
  return (traits_of(spec.likelihood).link == Link::probit ? probit : log_odds) -
         total(spec.offset) / rows;
}

/// The usual scale, unless it is so far from the data's that it would decide comparisons.
PredictorScale adapt_scale(const RegressionSpec& spec, PredictorScale usual) {
  constexpr std::size_t kLeastRows = 10;
  constexpr double kFarSmaller = 0.1;
  const LikelihoodTraits& traits = traits_of(spec.likelihood);
  const bool is_share = traits.support.high == 1;
  if (is_share) {
    const double level = traits.support.whole
                             ? level_of_successes(spec)
                             : column_moments(less_offset(anchors_of(spec), spec), 1)[0].mean;
    if (std::abs(level) > 1.5 * kPriorWidth) usual.level = level;
    if (traits.support.whole) return usual;
  }
  const bool is_linear = traits.link == Link::identity;
  if ((is_linear && traits.concavity != kernels::Concavity::none) ||
      spec.response.size() < kLeastRows)
    return usual;
  PredictorScale own = usual;
  std::vector<double> y = traits.transformed(spec.response);
  if (is_linear) {
    // The outliers for which the likelihood was chosen would set the mean and the sd.
    constexpr double kSdsPerMad = 1.4826;
    y = less_offset(std::move(y), spec);
    own.level = median_of(y);
    for (double& value : y) value = std::abs(value - own.level);
    own.spread = kSdsPerMad * median_of(std::move(y));
  } else {
    if (std::ranges::min(y) == 0) return usual;
    const double counting_noise =
        traits.support.whole ? 1 / std::sqrt(column_moments(y, 1)[0].mean) : 0;
    const Moments moments = column_moments(less_offset(anchors_of(spec), spec), 1)[0];
    own.spread = std::max(moments.sd, counting_noise);
    if (is_share) own.level = moments.mean;
  }
  return own.spread > 0 && own.spread < kFarSmaller * usual.spread ? own : usual;
}

void set_default_priors(RegressionSpec& spec, const std::vector<Moments>& moments) {
  const double level = spec.level;
  const double spread = spec.spread;
  spec.prior_mean.assign(moments.size(), 0.0);
  spec.prior_sd.assign(moments.size(), 0.0);
  if (!spec.intercept) {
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

void set_wide_priors(RegressionSpec& spec) {
  WidePriors& wide = spec.wide_priors;
  wide.mean = spec.prior_mean;
  wide.sd = spec.prior_sd;
  for (double& sd : wide.sd) sd *= kWideFactor;
  for (Index k = 0; const Extra& extra : traits_of(spec.likelihood).extras)
    wide.extras[k++] = vague_prior(extra, response_scale(spec)).density;
}

void set_coefficient_prior(RegressionSpec& spec, std::size_t j,
                           const kernels::PriorDensity& density) {
  spec.prior_mean[j] = density.location;
  spec.prior_sd[j] = 1 / density.rate;
  if (density.form != kernels::PriorDensity::Form::normal)
    spec.other_priors.push_back({.column = static_cast<kernels::Index>(j), .density = density});
  if (j == 0) spec.intercept_variances.clear();
  std::erase(spec.widened, j);
}

void list_coefficients(RegressionSpec& spec, const std::vector<DesignColumn>& columns,
                       PriorChooser& chooser) {
  for (std::size_t j = 0; j < columns.size(); ++j) {
    const DesignColumn& column = columns[j];
    const std::optional<Prior> stated = chooser.stated_for(column);
    if (stated) set_coefficient_prior(spec, j, stated->density);
    // Checkpoints hash this number, which the inverse of its inverse may not be.
    if (stated && chooser.scale && spec.prior_sd[j] == 1 / (1 / *chooser.scale))
      spec.prior_sd[j] = *chooser.scale;
    require_representable(column.name, spec.prior_mean[j], spec.prior_sd[j]);
    spec.info.parameters.push_back(
        {.name = column.name,
         .prior = stated
                      ? stated->text
                      : fmt::format("Normal({:.4g}, {:.4g})", spec.prior_mean[j], spec.prior_sd[j]),
         .centre = column.centre,
         .scale = column.scale});
  }
}

}  // namespace

std::optional<Prior> PriorChooser::stated_for(const DesignColumn& column) {
  std::optional<Prior> prior = given.take(column.name, kAnyNumber);
  const double unit = prior ? column.scale : 1;
  if (prior) {
    prior = prior->in_units(1 / unit);
    if (unit != 1) prior->text += " per unit";
  } else if (scale) {
    require_representable(column.name, 0, *scale);
    prior = make_prior("normal", {0, *scale});
  }
  if (prior) stated.push_back({.name = column.name, .prior = *prior, .unit = unit});
  return prior;
}

Prior PriorChooser::choose(const Extra& extra, const kernels::ResponseScale& data,
                           Interval support) {
  std::optional<Prior> prior = given.take(extra.name, support);
  if (!prior && extra.role == Extra::Role::scale) {
    require_representable(extra.name, 0, 2 * scale.value_or(kPriorWidth * data.spread));
    if (scale) prior = make_prior("half_normal", {*scale});
  }
  if (!prior) return default_prior(extra, data);
  stated.push_back({.name = extra.name, .prior = *prior});
  return *prior;
}

Prior vague_prior(const Extra& extra, const kernels::ResponseScale& data) {
  return extra.role == Extra::Role::scale ? make_prior("half_cauchy", {data.spread})
                                          : default_prior(extra, data);
}

bool set_usual_priors(RegressionSpec& spec, const std::vector<Moments>& moments, bool adapts,
                      std::string_view first_name) {
  const PredictorScale usual = predictor_scale(spec);
  const PredictorScale scale = adapts ? adapt_scale(spec, usual) : usual;
  spec.level = scale.level;
  spec.spread = scale.spread;
  require_representable(first_name, spec.level, spec.spread);
  set_default_priors(spec, moments);
  return scale != usual;
}

kernels::ResponseScale response_scale(const RegressionSpec& spec) {
  return {.spread = spec.spread,
          .norm = column_moments(spec.response, 1)[0].rms * std::sqrt(spec.response.size())};
}

void assign_priors(RegressionSpec& spec, const std::vector<DesignColumn>& columns,
                   const std::vector<Moments>& moments, const PriorChoices& choices) {
  const bool adapts = choices.adapts && !choices.scale;
  const bool moved = set_usual_priors(spec, moments, adapts, columns[0].name);
  set_wide_priors(spec);
  if (adapts) widen_contradicted_priors(spec);

  PriorChooser chooser{choices.scale, GivenPriors(choices.named)};
  list_coefficients(spec, columns, chooser);
  spec.adapted = moved || !spec.widened.empty();
  if (choices.has_groups) spec.tau_prior = chooser.choose(kTau, response_scale(spec));
  for (Index k = 0; const Extra& extra : traits_of(spec.likelihood).extras) {
    const Prior prior = chooser.choose(extra, response_scale(spec));
    spec.extra_priors[k++] = prior.density;
    spec.info.parameters.push_back({.name = extra.name, .prior = prior.text, .positive = true});
  }
  if (choices.spare == SparePriors::refused) chooser.given.refuse_unknown();
  spec.stated_priors = std::move(chooser.stated);
}

}  // namespace cuelbo::detail
