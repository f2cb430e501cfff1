#include "models/regression/row_terms.hpp"

#include <fmt/format.h>

#include "core/predictive.hpp"
#include "formula/variables.hpp"
#include "infer/summary.hpp"
#include "models/regression/row_expansion.hpp"

namespace cuelbo::detail {
namespace {

template <class T>
void erase_row(std::vector<T>& values, Index row, Index width) {
  if (!values.empty())
    values.erase(values.begin() + row * width, values.begin() + (row + 1) * width);
}

std::string name_of_term(const Design& design, const DesignColumn& column) {
  if (column.term < 0) return column.name;
  std::vector<std::string> labels;
  for (const Contrast& own : design.terms[to_size(column.term)])
    labels.push_back(label_of(design.predictors[own.predictor].expression));
  return fmt::format("{}", fmt::join(labels, ":"));
}

}  // namespace

ObservedRows observed_rows(const RegressionSpec& spec) {
  return {.response = spec.response, .trials = spec.trials, .places = spec.places};
}

RowTerms::RowTerms(const Regression& regression, const Matrix& unknowns, Index first_extra)
    : r_(regression), unknowns_(unknowns), first_extra_(first_extra) {
  prepared_.reserve(to_size(unknowns.cols()));
  for (const auto& draw : unknowns.colwise()) {
    kernels::PerExtra<double> logs{};
    std::copy_n(draw.data() + first_extra, r_.extras(), logs.items);
    prepared_.push_back(prepare_extras(r_, logs));
  }
  if (!r_.kernel->needs_counts) shared_normalisers_ = normalisers(0);
}

Vector RowTerms::centred(Index row) const {
  const std::vector<double> decoded =
      r_.coded.empty() ? std::vector<double>() : r_.coded.band(to_size(row), 1);
  const std::span<const double> x =
      r_.coded.empty()
          ? std::span(r_.design).subspan(to_size(row * r_.features), to_size(r_.features))
          : std::span(decoded);
  return (unknowns_.topRows(r_.features).transpose() * as_vector(x)).array() +
         r_.shift[to_size(row)];
}

Vector RowTerms::normalisers(Index row) const {
  const double once = 1;
  const kernels::Counts alone{1, 1, &r_.observed[to_size(2 * row)], &once};
  return Vector::NullaryExpr(unknowns_.cols(), [&](Index draw) {
    return r_.kernel->normaliser(unknowns_.col(draw).data() + first_extra_, alone).value;
  });
}

Vector RowTerms::rest(Index row, double constant) const {
  return (r_.kernel->needs_counts ? normalisers(row) : shared_normalisers_).array() + constant;
}

double constant_of(const Regression& regression, const ObservedRows& seen, Index row) {
  const std::size_t i = to_size(row);
  return regression.traits()
      .observe(seen.response[i], seen.trials.empty() ? std::nullopt : std::optional(seen.trials[i]))
      .constant;
}

Regression drop_row(Regression regression, Index row, double constant) {
  Regression& r = regression;
  if (r.kernel->needs_counts)
    --r.repeats[to_size(std::ranges::find(r.counts, r.observed[to_size(2 * row)]) -
                        r.counts.begin())];
  erase_row(r.design, row, r.features);
  erase_row(r.coded.places, row, static_cast<Index>(r.coded.width));
  erase_row(r.coded.values, row, static_cast<Index>(r.coded.width));
  erase_row(r.shift, row, 1);
  erase_row(r.observed, row, 2);
  --r.rows;
  --r.observations;
  r.constant -= constant;
  return regression;
}

std::vector<NamedDensity> list_priors(const Regression& regression, const ModelInfo& info) {
  const Regression& r = regression;
  std::vector<NamedDensity> priors;
  if (r.g_prior) return priors;
  for (std::size_t j = 0; j < to_size(r.features); ++j) {
    priors.push_back({name_of_term(*info.design, info.design->columns[j]),
                      make_prior("normal", {r.prior_mean[j], r.prior_sd[j]}).density});
  }
  for (const auto& [column, density] : r.other_priors) priors[to_size(column)].density = density;
  for (int k = 0; const Extra& extra : r.traits().extras)
    priors.push_back({extra.name, r.extra_priors[k++]});
  return priors;
}

Regression replace_priors(Regression regression, std::span<const kernels::PriorDensity> priors) {
  Regression& r = regression;
  for (std::size_t j = 0; j < to_size(r.features); ++j) r.prior_sd[j] = 1 / priors[j].rate;
  for (auto& [column, density] : r.other_priors) density = priors[to_size(column)];
  std::ranges::copy(priors.last(to_size(r.extras())), r.extra_priors.items);
  return regression;
}

RowDraws draw_regression_rows(const Fit& fit, const TableData& table, const Rows& rows,
                              Index first_extra) {
  const Design& design = *fit.model.design;
  const WeightedSample& sample = sample_of(fit);
  const Likelihood likelihood = fit.predictive->likelihood.value();
  const Index features = size_of(design.columns);
  const Index extras = size_of(traits_of(likelihood).extras);
  Predictive::require_sound(first_extra + extras <= size_of(sample.names));
  const auto values = as_columns(sample.values, size_of(sample.names));
  RowDraws draws{.likelihood = likelihood,
                 .weights = as_vector(sample.weights),
                 .ess = fit.draws_ess,
                 .extras = values.middleRows(first_extra, extras)};
  draws.predictors = [coefficients = Matrix(values.topRows(features).transpose()), features,
                      x = design.encode(table, rows),
                      offset = design.offset(table, rows)](Index row) -> Vector {
    const Vector product = coefficients * as_rows(x, features).row(row).transpose();
    return product.array() + (offset.empty() ? 0 : offset[to_size(row)]);
  };
  if (!design.trials) return draws;
  draws.trials = evaluate_numbers(*design.trials, table, rows);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double own = draws.trials[i];
    if (own >= 0 && own <= 0x1p53 && own == std::floor(own)) continue;
    rows.fail(label_of(*design.trials), i, fmt::format("{} is not a count of trials", own));
  }
  return draws;
}

}  // namespace cuelbo::detail
