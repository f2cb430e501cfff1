#include "neural/features.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/factor_builder.hpp"
#include "io/text.hpp"
#include "io/label_columns.hpp"
#include "models/limits.hpp"
#include "models/tokens.hpp"

namespace cuelbo::detail {
namespace {

/// The noise never falls below this share of the scale, nor so low that the density of a value
/// would pass 1 / the column's resolution. On a grid or a constant, it would have no maximum.
constexpr double kLeastNoise = 1e-3;
constexpr double kNoisePerResolution = 0.4;

/// The scale is the sd once the outer hundredths are drawn in, so that no wild value sets it.
void scale_feature(Feature& feature, std::vector<double> x, bool whole) {
  std::ranges::sort(x);
  double resolution = kernels::kInfinity;
  for (std::size_t i = 1; i < x.size(); ++i) {
    if (x[i] - x[i - 1] > 1e-12 * std::abs(x[i]))
      resolution = std::min(resolution, x[i] - x[i - 1]);
  }
  if (whole && std::isinf(resolution)) resolution = 1;
  Moments moments = column_moments(x, 1)[0];
  const double low = x[x.size() / 100];
  const double high = x[x.size() - 1 - x.size() / 100];
  for (double& value : x) value = std::clamp(value, low, high);
  if (const Moments inner = column_moments(x, 1)[0]; inner.sd > 0) moments = inner;
  if (std::isinf(resolution)) resolution = std::max(kLeastNoise * std::abs(moments.mean), 1e-100);
  feature.centre = moments.mean;
  feature.scale = std::max(moments.sd, resolution);
  if (!(feature.scale < 1e150))
    throw InputError(fmt::format("the spread of {} is too large to square; rescale it",
                                 in_quotes(feature.label)));
  feature.form.least_noise =
      std::max(kLeastNoise, kNoisePerResolution * resolution / feature.scale);
}

/// One noise in the data's units needs one scale.
void share_scale(std::vector<Feature>& features) {
  double largest = 0;
  double least_noise = kernels::kInfinity;
  for (const Feature& f : features) {
    if (!has_noise(f.form.output)) continue;
    largest = std::max(largest, f.scale);
    least_noise = std::min(least_noise, f.form.least_noise * f.scale);
  }
  for (Feature& f : features) {
    if (!has_noise(f.form.output)) continue;
    f.scale = largest;
    f.form.least_noise = std::max(kLeastNoise, least_noise / largest);
  }
}

}  // namespace

std::vector<double> feature_values(const Expression& expression, const TableData& table,
                                   const Rows& rows) {
  const Column* column =
      expression.kind == Expression::Kind::column ? &table.column(expression.name) : nullptr;
  if (column == nullptr || !is_flag(*column)) return evaluate_numbers(expression, table, rows);
  std::vector<double> values(rows.size());
  std::ranges::transform(rows.kept(), values.begin(), [&](std::size_t row) {
    return truth_of(column->text->at(row)) == true ? 1 : 0;
  });
  return values;
}

std::vector<Feature> choose_features(const Source& source, bool shared_noise, ModelInfo& info) {
  const std::vector<Expression>& variables = source.plain_variables();
  if (variables.empty())
    throw InputError(
        "a vae needs a column of measurements; '.' leaves out text, identifiers and times");
  if (variables.size() > kMaxDesignCells / source.rows.size())
    throw InputError(fmt::format("a vae takes at most {} cells", kMaxDesignCells));
  const std::optional<std::size_t> chosen =
      source.choice("output", std::span(kOutputNames).first(4));
  std::vector<Feature> features;
  std::vector<std::string> constant;
  info.observations.fingerprint = 0;
  for (const Expression& variable : variables) {
    if (variable.is_call_of("factor"))
      fail_at(info.call, variable.offset, "a vae takes numbers, not factors");
    Feature& f = features.emplace_back(Feature{label_of(variable), variable, {}});
    std::vector<double> x = feature_values(variable, source.table, source.rows);
    info.observations.fingerprint += fingerprint(x, source.rows);  // as a mixture's is
    const auto [least, most] = std::ranges::minmax(x);
    const bool whole =
        std::ranges::all_of(x, [](double value) { return value == std::floor(value); });
    const bool flag =
        variable.kind == Expression::Kind::column && is_flag(source.table.column(variable.name));
    if (least == most) constant.push_back(in_quotes(f.label));
    f.form.output = flag     ? Output::bernoulli
                    : chosen ? static_cast<Output>(*chosen)
                             : Output::student;
    check_outcomes(f.form.output, {f.label, x}, source.rows);
    f.form.level = level_of(f.form.output, as_vector(x).mean(), size_of(x));
    if (has_noise(f.form.output)) scale_feature(f, std::move(x), whole);
  }
  if (shared_noise) share_scale(features);
  info.observations.discrete =
      std::ranges::none_of(features, [](const Feature& f) { return has_noise(f.form.output); });
  if (!constant.empty()) {
    info.warnings.push_back(
        fmt::format("These columns are constant, so any other value will count as strange: {}.",
                    fmt::join(constant, ", ")));
  }
  return features;
}

RowMatrix encode(std::span<const Feature> features, const TableData& table, const Rows& rows) {
  RowMatrix encoded(size_of(rows.kept()), size_of(features));
  for (Index j = 0; const Feature& f : features) {
    const std::vector<double> x = feature_values(f.expression, table, rows);
    check_outcomes(f.form.output, {f.label, x}, rows);
    encoded.col(j++) = as_vector(x).unaryExpr([&](double value) {
      if (f.form.output == Output::bernoulli) return observe(f.form.output, value).row.first;
      return std::clamp((value - f.centre) / f.scale, -kWildest, kWildest);
    });
  }
  return encoded;
}

double constant_of(const Feature& feature, double encoded) {
  return observe(feature.form.output, encoded).constant - std::log(feature.scale);
}

}  // namespace cuelbo::detail
