#include "models/regression/condensed.hpp"

#include "models/regression/row_expansion.hpp"
#include "runtime/triangles.hpp"

namespace cuelbo::detail {

std::optional<Regression> condense_rows(const Regression& regression, Backend& backend) {
  constexpr double kLeastSaving = 4;
  // A fit this close is for the rows themselves to judge, as it may be exact.
  constexpr double kLeastResidualShare = 1e-14;
  const Index p = regression.features;
  // In f32, the one row that holds all the residuals would be rounded too coarsely.
  if (!regression.traits().has_normal_errors() || backend.single() || !regression.is_large() ||
      regression.cost() < kLeastSaving * regression_cost(p + 1, p))
    return {};

  // With a scale of 1, the terms are minus half the squared residuals.
  const RowRule rule{.nodes = {{0, 1, 0}}, .extras_nodes = {{.prepared = {{1}}}}};
  const double size = as_vector(regression.shift).cwiseAbs().maxCoeff();
  RowRule differences = rule;
  differences.nodes = {{0, 1, -1}, {1, 0, 1}};
  differences.least_sd = size;
  RowExpansion rows(regression, backend);
  rows.centre_on(as_vector(regression.prior_mean));
  const RowTotalsOfTerms first = rows.sum(differences, {.products = RowShape::Products::all});
  const std::optional<Matrix> root =
      cholesky_of(first.products.topLeftCorner(p, p), 1e3 * kLeastPivotShare);
  if (!root || !root->allFinite()) return {};
  const Matrix inverse = inverse_of(*root);
  const Vector least_squares = as_vector(regression.prior_mean) +
                               inverse.transpose() * (inverse * first.pulls.col(0).head(p));

  // The residuals are summed afresh, since a difference of sums of squares would cancel.
  rows.centre_on(least_squares);
  const RowTotalsOfTerms second = rows.sum(rule, {.products = RowShape::Products::diagonal});
  const Vector along = -inverse * second.pulls.col(0).head(p);
  const double squares = -2 * second.of(kernels::TermRows::kValue) - along.squaredNorm();
  if (!std::isfinite(squares) ||
      !(squares > kLeastResidualShare * size * size * static_cast<double>(regression.rows)))
    return {};

  Regression few{.likelihood = regression.likelihood,
                 .kernel = regression.kernel,
                 .intercept = regression.intercept,
                 .g_prior = regression.g_prior,
                 .rows = p + 1,
                 .observations = regression.observations,
                 .features = p,
                 .design = flatten(root->transpose()),
                 .shift = flatten(along - root->transpose() * least_squares),
                 .observed = std::vector<double>(to_size(2 * (p + 1))),
                 .constant = regression.constant,
                 .log_jacobian = regression.log_jacobian,
                 .prior_mean = regression.prior_mean,
                 .prior_sd = regression.prior_sd,
                 .other_priors = regression.other_priors,
                 .extra_priors = regression.extra_priors,
                 .stated_priors = regression.stated_priors,
                 .wide_priors = regression.wide_priors};
  few.design.resize(to_size((p + 1) * p));
  few.shift.push_back(std::sqrt(squares));
  return few;
}

}  // namespace cuelbo::detail
