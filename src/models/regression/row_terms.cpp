#include "models/regression/row_terms.hpp"

#include <fmt/format.h>

#include "core/predictive.hpp"
#include "formula/variables.hpp"
#include "infer/summary.hpp"
#include "models/laws/laws.hpp"
#include "models/regression/row_expansion.hpp"

namespace cuelbo::detail {
namespace {

template <class T>
void erase_row(std::vector<T>& values, Index row, Index width) {
  if (!values.empty())
    values.erase(values.begin() + row * width, values.begin() + (row + 1) * width);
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
    priors.push_back({info.design->name_of_term(j),
                      make_prior("normal", {r.prior_mean[j], r.prior_sd[j]}).density});
  }
  for (const auto& [column, density] : r.other_priors) priors[to_size(column)].density = density;
  for (int k = 0; const Extra& extra : r.traits().extras)
    priors.push_back({extra.name, r.extra_priors[k++], kAboveZero});
  return priors;
}

Regression replace_priors(Regression regression, std::span<const kernels::PriorDensity> priors) {
  Regression& r = regression;
  for (std::size_t j = 0; j < to_size(r.features); ++j) r.prior_sd[j] = 1 / priors[j].rate;
  for (auto& [column, density] : r.other_priors) density = priors[to_size(column)];
  std::ranges::copy(priors.last(to_size(r.extras())), r.extra_priors.items);
  return regression;
}

std::vector<double> encode_coefficients(const Design& design, const TableData& table,
                                        const Rows& rows) {
  std::vector<double> x = design.encode(table, rows);
  if (design.ordered) put_cut_last(x, size_of(design.columns));
  return x;
}

void put_cut_last(std::span<double> design, Index features) {
  for (auto row = design.begin(); row != design.end(); row += features) {
    std::shift_left(row, row + features, 1);
    row[features - 1] = -1;
  }
}

RowDraws draw_regression_rows(const Fit& fit, const TableData& table, const Rows& rows,
                              Index first_extra) {
  const Design& design = *fit.model.design;
  const WeightedSample& sample = sample_of(fit);
  const LawPointer law = law_of(fit);
  const Index features = size_of(design.columns);
  Predictive::require_sound(first_extra + law->nuisances() <= size_of(sample.names));
  const auto values = as_columns(sample.values, size_of(sample.names));
  RowDraws draws{.weights = as_vector(sample.weights),
                 .ess = fit.draws_ess,
                 .extras = values.middleRows(first_extra, law->nuisances())};
  draws.extras.topRows(law->gaps()) -= values.middleRows(first_extra - 1, law->gaps());
  Matrix coefficients(values.cols() * law->outputs(), features);
  for (Index output = 0; output < law->outputs(); ++output) {
    coefficients.middleRows(output * values.cols(), values.cols()) =
        values.middleRows(output * features, features).transpose();
  }
  draws.predictors = [coefficients = std::move(coefficients), features,
                      x = encode_coefficients(design, table, rows),
                      offset = design.offset(table, rows)](Index row) -> Vector {
    const Vector product = coefficients * as_rows(x, features).row(row).transpose();
    return product.array() + (offset.empty() ? 0 : offset[to_size(row)]);
  };
  draws.trials = design.trials_of(table, rows);
  return draws;
}

}  // namespace cuelbo::detail
