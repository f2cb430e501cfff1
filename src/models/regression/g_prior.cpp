#include "models/regression/g_prior.hpp"

#include <fmt/format.h>

#include <Eigen/QR>
#include <boost/math/special_functions/gamma.hpp>
#include <numbers>

#include "base/linear_algebra.hpp"
#include "base/moments.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {

void declare_g_prior(RegressionSpec& spec) {
  if (!spec.intercept || !spec.offset.empty())
    throw InputError("prior=g needs an intercept, and takes no offset");
  if (spec.response.size() < 4 || column_moments(spec.response, 1)[0].sd == 0) {
    throw InputError("prior=g needs at least 4 rows, and a response that varies");
  }
  spec.g_prior = spec.info.observations.bayes_factor = true;
  for (Parameter& parameter : spec.info.parameters)
    parameter.prior = fmt::format("g-prior (g = {})", spec.response.size());
  spec.info.parameters.front().prior = "Flat";
  spec.info.parameters.back().prior = "1 / sigma";
}

GPrior factor_g_prior(const RegressionSpec& spec) {
  constexpr const char* kCollinear = "the predictors are collinear, which prior=g cannot take";
  const auto n = static_cast<double>(spec.response.size());
  const auto slopes = static_cast<Eigen::Index>(spec.features) - 1;
  const auto raw = as_rows(spec.design, slopes + 1).rightCols(slopes);
  const Matrix centred = raw.rowwise() - raw.colwise().mean();
  if (centred.rows() <= slopes) throw InputError(kCollinear);
  RowMatrix root = RowMatrix::Zero(slopes + 1, slopes + 1);
  if (slopes > 0) {
    root.topRightCorner(slopes, slopes) =
        centred.householderQr().matrixQR().topRows(slopes).triangularView<Eigen::Upper>();
  }
  double log_jacobian = 0;
  for (Eigen::Index j = 0; j < slopes; ++j) {
    const double pivot = std::abs(root(j, j + 1));
    if (!(pivot > 1e-7 * centred.col(j).norm() && pivot > 1e-13 * raw.col(j).norm()))
      throw InputError(kCollinear);
    log_jacobian += std::log(pivot / std::sqrt(n));
  }
  const double half = (n - 1) / 2;
  const double null_evidence = boost::math::lgamma(half) - std::log(2 * std::sqrt(n)) -
                               half * std::log(2 * std::numbers::pi * half) -
                               (n - 1) * std::log(column_moments(spec.response, 1)[0].sd);
  return {.root = flatten(root / std::sqrt(n)), .constant = log_jacobian - null_evidence};
}

double express_g_prior(RegressionSpec& spec) {
  // Priors this much wider than the posterior are flat to rounding.
  constexpr double kWide = 1e9;
  const GPrior prior = factor_g_prior(spec);
  const Moments y = column_moments(spec.response, 1)[0];
  const std::vector<Moments> x = column_moments(spec.design, spec.features);
  spec.prior_mean[0] = y.mean;
  spec.prior_sd[0] = kWide * y.sd;
  spec.extra_priors[0] = make_prior("half_normal", {kWide * y.sd}).density;
  for (std::size_t j = 1; j < spec.features; ++j) {
    spec.prior_sd[j] = kWide * y.sd / std::abs(prior.root[(j - 1) * spec.features + j]);
    spec.prior_sd[0] += spec.prior_sd[j] * std::abs(x[j].mean);
  }
  // The root's row of zeros turns sigma's flat prior into 1 / sigma.
  spec.design.insert(spec.design.end(), prior.root.begin(), prior.root.end());
  spec.response.resize(spec.response.size() + spec.features);
  // That row and the wide priors bring constants of their own, which this cancels.
  double constant = prior.constant + std::log(kWide * y.sd / 2) + 2 * kernels::kHalfLogTwoPi;
  for (const double sd : spec.prior_sd) constant += std::log(sd) + kernels::kHalfLogTwoPi;
  return constant;
}

}  // namespace cuelbo::detail
