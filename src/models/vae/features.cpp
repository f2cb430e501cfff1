#include "models/vae/features.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "data/factor_builder.hpp"
#include "data/label_columns.hpp"
#include "formula/tokens.hpp"

namespace cuelbo::detail {
namespace {

/// In standard units.
constexpr double kLeastNoise = 1e-3;

/// The smallest gap between sorted values that is not rounding, and the most that share one value.
struct Grid {
  double resolution = kernels::kInfinity;
  std::size_t commonest = 1;
};

Grid find_grid(const std::vector<double>& x, double rounding) {
  Grid grid;
  for (std::size_t i = 1, run = 1; i < x.size(); ++i) {
    const double gap = x[i] - x[i - 1];
    run = gap > std::max(rounding, 1e-12 * std::abs(x[i])) ? 1 : run + 1;
    if (run == 1) grid.resolution = std::min(grid.resolution, gap);
    grid.commonest = std::max(grid.commonest, run);
  }
  return grid;
}

/// On a grid the density would have no maximum. At 0.4 of a step it stays below 1 / the step. Where
/// one value is nearly all, it may go on until a step costs a Student-t what its rarity deserves.
double least_noise_in_steps(const Grid& grid, std::size_t rows) {
  const double rarity =
      (static_cast<double>(rows - grid.commonest) + 0.5) / static_cast<double>(rows);
  return std::min(0.4, 0.5 / std::sqrt(std::pow(rarity, -0.4) - 1));
}

/// The scale is the sd once the outer values are drawn in, so that no wild one sets it.
void scale_feature(Feature& feature, std::vector<double> x, ModelInfo& info,
                   std::vector<std::string>& constant) {
  std::ranges::sort(x);
  const auto ends = [&](std::size_t parts) {
    return std::pair(x[x.size() / parts], x[x.size() - 1 - x.size() / parts]);
  };
  auto [low, high] = ends(100);
  // A difference of prices has the prices' rounding error, which is far above its own.
  const double rounding =
      feature.expression.kind == Expression::Kind::column ? 0 : 1e-7 * std::max(-low, high);
  const Grid grid = find_grid(x, rounding);
  const auto [lower, upper] = ends(4);
  if (const double middle = upper - lower; middle >= grid.resolution) {
    if (high - low > 1e4 * middle) {
      info.warnings.push_back(
          fmt::format("Over 1% of {} is as far out as {:.15g}. If that is a code for no value, "
                      "write NA; it raises the threshold.",
                      in_quotes(feature.label), high - upper > lower - low ? high : low));
    }
    low = std::max(low, lower - 30 * middle);
    high = std::min(high, upper + 30 * middle);
  }
  double step = grid.resolution;
  if (std::isinf(step)) {
    constant.push_back(in_quotes(feature.label));
    step = x[0] == std::floor(x[0]) ? 1 : std::max(kLeastNoise * std::abs(x[0]), 1e-100);
  }
  for (double& value : x) value = std::clamp(value, low, high);
  const Moments moments = column_moments(x, 1)[0];
  feature.centre = moments.mean;
  feature.scale = std::max(moments.sd, step);
  if (!(feature.scale < 1e150))
    throw InputError(fmt::format("the spread of {} is too large to square; rescale it",
                                 in_quotes(feature.label)));
  feature.form.least_noise =
      std::max(kLeastNoise, least_noise_in_steps(grid, x.size()) * step / feature.scale);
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

/// Numbers as they are, and yes or no as 1 or 0.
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

}  // namespace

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
    const Column* column =
        variable.kind == Expression::Kind::column ? &source.table.column(variable.name) : nullptr;
    const bool flag = column != nullptr &&
                      (is_flag(*column) || column->meaning().kind == TextMeaning::Kind::booleans);

    f.form.output = flag     ? Output::bernoulli
                    : chosen ? static_cast<Output>(*chosen)
                             : Output::student;
    check_outcomes(f.form.output, {f.label, x}, source.rows);
    f.form.level = level_of(f.form.output, as_vector(x).mean(), size_of(x));
    if (has_noise(f.form.output)) scale_feature(f, std::move(x), info, constant);
  }
  if (shared_noise) share_scale(features);
  info.observations.discrete =
      std::ranges::none_of(features, [](const Feature& f) { return has_noise(f.form.output); });
  if (!constant.empty()) {
    info.warnings.push_back(
        fmt::format("These columns are constant, so nothing is learned of how they may vary: {}.",
                    fmt::join(constant, ", ")));
  }
  return features;
}

RowMatrix encode(std::span<const Feature> features, const TableData& table, const Rows& rows) {
  RowMatrix encoded(size_of(rows.kept()), size_of(features));
  for (Index j = 0; const Feature& f : features) {
    const std::vector<double> x = f.form.output == Output::bernoulli
                                      ? feature_values(f.expression, table, rows)
                                      : evaluate_numbers(f.expression, table, rows);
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
