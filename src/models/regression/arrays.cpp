#include <fmt/core.h>

#include <cmath>
#include <set>
#include <string_view>
#include <utility>

#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "formula/design.hpp"
#include "formula/likelihood_traits.hpp"
#include "formula/model_call.hpp"
#include "formula/rows.hpp"
#include "models/regression/assembly.hpp"
#include "models/regression/spec.hpp"

namespace cuelbo::detail {
namespace {

void check_options(const RegressionArrays& arrays) {
  if (!traits_of(arrays.likelihood).support.takes_trials && !arrays.trials.empty())
    throw InputError(trials_refusal());
  if (arrays.prior_scale && !(std::isfinite(*arrays.prior_scale) && *arrays.prior_scale > 0)) {
    throw InputError(
        fmt::format("prior_scale must be a finite number above 0, not {}", *arrays.prior_scale));
  }
}

std::vector<double> copy_per_row(std::string_view name, std::span<const double> values,
                                 const Rows& rows) {
  if (!values.empty() && values.size() != rows.size()) {
    throw InputError(
        fmt::format("{} has {} values, but the response has {}", name, values.size(), rows.size()));
  }
  rows.require_finite(name, values);
  return {values.begin(), values.end()};
}

/// As for a table with a column for each predictor, and one called offset.
Design name_columns(const RegressionArrays& arrays, const Rows& rows) {
  const std::size_t predictors = arrays.predictors.size() / rows.size();
  if (arrays.predictors.size() % rows.size() != 0) {
    throw InputError(
        fmt::format("predictors has {} values, which is not a multiple of the response's {} rows",
                    arrays.predictors.size(), rows.size()));
  }
  if (!arrays.names.empty() && arrays.names.size() != predictors) {
    throw InputError(
        fmt::format("there are {} names for {} predictors", arrays.names.size(), predictors));
  }

  Terms terms;
  terms.intercept = arrays.intercept;
  if (!arrays.offset.empty())
    terms.offsets.push_back({.kind = Expression::Kind::column, .name = "offset"});
  std::set<std::string> taken;
  for (std::size_t j = 0; j < predictors; ++j) {
    std::string name = arrays.names.empty() ? fmt::format("x{}", j + 1) : arrays.names[j];
    if (name.empty() || !taken.insert(name).second) {
      throw InputError(
          fmt::format("predictor {} needs a name of its own, not {}", j + 1, in_quotes(name)));
    }
    terms.variables.push_back({.kind = Expression::Kind::column, .name = std::move(name)});
    terms.terms.push_back({static_cast<std::uint32_t>(j)});
  }
  Design design = numeric_design(terms, nullptr, rows);
  // The caller's names stay as they are, where a formula would put some in backticks.
  for (std::size_t j = 0; j < predictors; ++j)
    design.columns[j + (arrays.intercept ? 1 : 0)].name = terms.variables[j].name;
  return design;
}

std::vector<double> copy_predictors(const RegressionArrays& arrays, const Design& design,
                                    const Rows& rows) {
  std::vector<double> values = design.allocate(rows.size());
  const std::size_t predictors = design.predictors.size();
  const std::size_t width = design.columns.size();
  const std::size_t first = width - predictors;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t j = 0; j < predictors; ++j) {
      const double value = arrays.predictors[row * predictors + j];
      if (!std::isfinite(value)) {
        rows.fail(design.columns[first + j].name, row,
                  fmt::format("{} is not a finite number", value));
      }
      values[row * width + first + j] = value;
    }
  }
  return values;
}

std::string describe(const RegressionArrays& arrays, const Design& design,
                     std::span<const NamedPrior> priors) {
  constexpr std::size_t kMostListed = 6;
  std::vector<std::string_view> terms;
  for (const DesignColumn& column : std::span(design.columns).subspan(arrays.intercept ? 1 : 0)) {
    terms.emplace_back(column.name);
  }
  if (terms.size() > kMostListed) terms = {terms[0], terms[1], "...", terms.back()};
  if (!arrays.intercept) terms.insert(terms.begin(), "0");
  if (terms.empty()) terms.emplace_back("1");
  if (!arrays.offset.empty()) terms.emplace_back("offset(offset)");

  std::string call = fmt::format("{}(y ~ {}", name_of(arrays.likelihood), terms[0]);
  for (const std::string_view term : std::span(terms).subspan(1))
    call += fmt::format(" + {}", term);
  if (!arrays.trials.empty()) call += ", trials=trials";
  if (arrays.prior_scale) call += fmt::format(", prior_scale={}", *arrays.prior_scale);
  if (!priors.empty()) call += ", " + write_priors(priors);
  if (!arrays.adapt_priors) call += ", adapt_priors=false";
  if (!arrays.standardize) call += ", standardize=false";
  return call + ")";
}

}  // namespace

RegressionSpec specify_regression(const RegressionArrays& arrays) {
  check_options(arrays);
  const Rows rows(arrays.response.size());
  RawRegression raw;
  raw.likelihood = arrays.likelihood;
  raw.standardize = arrays.standardize;
  raw.priors.scale = arrays.prior_scale;
  raw.priors.adapts = arrays.adapt_priors;
  if (!arrays.priors.empty()) {
    const Grammar grammar{.options = {"priors"}};
    raw.priors.named =
        parse_call(fmt::format("gaussian(y ~ ., priors={})", arrays.priors), {&grammar, 1}).priors;
  }
  raw.response_name = "y";
  raw.response = copy_per_row(raw.response_name, arrays.response, rows);
  raw.trials_name = "trials";
  raw.trials = copy_per_row(raw.trials_name, arrays.trials, rows);
  raw.offset = copy_per_row("offset", arrays.offset, rows);
  raw.design = name_columns(arrays, rows);
  raw.predictors = copy_predictors(arrays, raw.design, rows);
  raw.call = describe(arrays, raw.design, raw.priors.named);
  return assemble_regression(std::move(raw), rows);
}

}  // namespace cuelbo::detail
