#include "models/vae/features.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "data/label_columns.hpp"
#include "formula/bases.hpp"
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
/// Returns the least noise, in that scale.
double scale_column(DesignColumn& column, bool is_computed, std::vector<double> x, ModelInfo& info,
                    std::vector<std::string>& constant) {
  std::ranges::sort(x);
  const auto ends = [&](std::size_t parts) {
    return std::pair(x[x.size() / parts], x[x.size() - 1 - x.size() / parts]);
  };
  auto [low, high] = ends(100);
  // A difference of prices has the prices' rounding error, which is far above its own.
  const double rounding = is_computed ? 1e-7 * std::max(-low, high) : 0;
  const Grid grid = find_grid(x, rounding);
  const auto [lower, upper] = ends(4);
  if (const double middle = upper - lower; middle >= grid.resolution) {
    if (high - low > 1e4 * middle) {
      info.warnings.push_back(
          fmt::format("Over 1% of {} is as far out as {:.15g}. If that is a code for no value, "
                      "write NA; it raises the threshold.",
                      in_quotes(column.name), high - upper > lower - low ? high : low));
    }
    low = std::max(low, lower - 30 * middle);
    high = std::min(high, upper + 30 * middle);
  }
  double step = grid.resolution;
  if (std::isinf(step)) {
    constant.push_back(in_quotes(column.name));
    step = x[0] == std::floor(x[0]) ? 1 : std::max(kLeastNoise * std::abs(x[0]), 1e-100);
  }
  for (double& value : x) value = std::clamp(value, low, high);
  const Moments moments = column_moments(x, 1)[0];
  column.centre = moments.mean;
  column.scale = std::max(moments.sd, step);
  if (!(column.scale < 1e150))
    throw InputError(
        fmt::format("the spread of {} is too large to square; rescale it", in_quotes(column.name)));
  return std::max(kLeastNoise, least_noise_in_steps(grid, x.size()) * step / column.scale);
}

/// One noise in the data's units needs one scale.
void share_scale(std::vector<DesignColumn>& columns, std::vector<Feature>& features) {
  double largest = 0;
  double least_noise = kernels::kInfinity;
  for (std::size_t j = 0; j < features.size(); ++j) {
    if (!has_noise(features[j].output)) continue;
    largest = std::max(largest, columns[j].scale);
    least_noise = std::min(least_noise, features[j].least_noise * columns[j].scale);
  }
  for (std::size_t j = 0; j < features.size(); ++j) {
    if (!has_noise(features[j].output)) continue;
    columns[j].scale = largest;
    features[j].least_noise = std::max(kLeastNoise, least_noise / largest);
  }
}

std::vector<double> column_values(std::span<const double> values, std::size_t j,
                                  std::size_t columns) {
  std::vector<double> own(values.size() / columns);
  for (std::size_t i = 0; i < own.size(); ++i) own[i] = values[i * columns + j];
  return own;
}

}  // namespace

std::optional<kernels::DecoderKernel> decoder_kernel(Likelihood output) {
  std::optional<kernels::DecoderKernel> found;
  if (traits_of(output).is_transformed) return found;
  traits_of(output).kernel.compiled.visit([&]<class K>(K /*chosen*/) {
    if constexpr (kernels::DecoderKernel::kHas<K>) found = kernels::DecoderKernel::of<K>();
  });
  return found;
}

std::vector<Output> decoder_outputs() {
  std::vector<Output> outputs = all_outputs();
  std::erase_if(outputs, [](Output output) { return !output || !decoder_kernel(*output); });
  return outputs;
}

std::vector<Feature> choose_features(const Source& source, bool shared_noise, ModelInfo& info) {
  if (source.plain_variables().empty())
    throw InputError(
        "a vae needs a column of measurements; '.' leaves out text, identifiers and times");
  const Likelihood chosen =
      read_output(source, decoder_outputs()).value_or(Likelihood::student).value();
  Terms terms = source.formula.terms;
  terms.intercept = false;
  Design design = numeric_design(terms, &source.table, source.rows);
  std::vector<Feature> features;
  for (Predictor& predictor : design.predictors) {
    const Expression& variable = predictor.expression;
    if (variable.makes_levels() || is_basis(variable))
      fail_at(info.call, variable.offset, "a vae takes numbers, not factors or bases");
    const Column* column = column_of(variable, source.table);
    const bool flag = column != nullptr && (is_flag(*column) || is_boolean(variable, source.table));
    Feature& f = features.emplace_back();
    f.output = flag ? Likelihood::logistic : chosen;
    predictor.yes_no = is_binary(f.output);
  }

  const std::vector<double> raw = design.encode(source.table, source.rows);
  std::vector<std::string> constant;
  info.observations.fingerprint = 0;
  for (std::size_t j = 0; j < features.size(); ++j) {
    Feature& f = features[j];
    std::vector<double> x = column_values(raw, j, features.size());
    info.observations.fingerprint += fingerprint(x, source.rows);  // as a mixture's is
    check_outcomes(f.output, {design.columns[j].name, x}, source.rows);
    f.level = level_of(f.output, as_vector(x).mean(), size_of(x));
    if (!has_noise(f.output)) continue;
    const bool is_computed = terms.variables[j].kind != Expression::Kind::column;
    f.least_noise = scale_column(design.columns[j], is_computed, std::move(x), info, constant);
  }
  if (shared_noise) share_scale(design.columns, features);
  for (std::size_t j = 0; j < features.size(); ++j)
    features[j].log_scale = std::log(design.columns[j].scale);
  info.design = std::make_shared<const Design>(std::move(design));
  info.observations.discrete =
      std::ranges::none_of(features, [](const Feature& f) { return has_noise(f.output); });
  if (!constant.empty()) {
    info.warnings.push_back(
        fmt::format("These columns are constant, so nothing is learned of how they may vary: {}.",
                    fmt::join(constant, ", ")));
  }
  return features;
}

RowMatrix encode(const Design& design, std::span<const Feature> features, const TableData& table,
                 const Rows& rows) {
  std::vector<double> values = design.encode(table, rows);
  for (std::size_t j = 0; j < features.size(); ++j) {
    // A column without noise is not scaled.
    if (const Output output = features[j].output; !has_noise(output))
      check_outcomes(output, {design.columns[j].name, column_values(values, j, features.size())},
                     rows);
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Output output = features[i % features.size()].output;
    values[i] = is_binary(output) ? observe(output, values[i]).row.first
                                  : std::clamp(values[i], -kWildest, kWildest);
  }
  return as_rows(values, size_of(features));
}

double constant_of(const Feature& feature, double encoded) {
  return observe(feature.output, encoded).constant - feature.log_scale;
}

}  // namespace cuelbo::detail
