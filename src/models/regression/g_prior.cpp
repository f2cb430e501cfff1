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

double express_g_prior(RegressionSpec& spec) {
  // Priors this much wider than the posterior are flat to rounding.
  constexpr double kWide = 1e9;
  constexpr const char* kCollinear = "the predictors are collinear, which prior=g cannot take";
  const double half_log_two_pi = 0.5 * std::log(2 * std::numbers::pi);
  const auto n = static_cast<double>(spec.response.size());
  const auto slopes = static_cast<Eigen::Index>(spec.features) - 1;
  const Moments y = column_moments(spec.response, 1)[0];
  const auto raw = as_rows(spec.design, slopes + 1).rightCols(slopes);
  const Matrix centred = raw.rowwise() - raw.colwise().mean();
  if (centred.rows() <= slopes) throw InputError(kCollinear);

  // A row for each slope gives its normal prior, and one of zeros turns sigma's flat prior into 1 /
  // sigma.
  RowMatrix extra = RowMatrix::Zero(slopes + 1, slopes + 1);
  if (slopes > 0) {
    extra.topRightCorner(slopes, slopes) =
        centred.householderQr().matrixQR().topRows(slopes).triangularView<Eigen::Upper>();
  }
  double constant = half_log_two_pi - 0.5 * static_cast<double>(slopes) * std::log(n);
  spec.prior_mean[0] = y.mean;
  spec.prior_sd[0] = kWide * y.sd;
  spec.extra_priors[0] = make_prior("half_normal", {kWide * y.sd}).density;
  for (Eigen::Index j = 0; j < slopes; ++j) {
    const double pivot = std::abs(extra(j, j + 1));
    if (!(pivot > 1e-7 * centred.col(j).norm() && pivot > 1e-13 * raw.col(j).norm()))
      throw InputError(kCollinear);
    constant += std::log(pivot);
    const double sd = spec.prior_sd[static_cast<std::size_t>(j + 1)] =
        kWide * y.sd * std::sqrt(n) / pivot;
    spec.prior_sd[0] += sd * std::abs(raw.col(j).mean());
  }
  for (const double sd : spec.prior_sd) constant += std::log(sd) + half_log_two_pi;
  constant += std::log(kWide * y.sd / 2) + half_log_two_pi;

  const std::vector<double> rows = flatten(extra / std::sqrt(n));
  spec.design.insert(spec.design.end(), rows.begin(), rows.end());
  spec.response.resize(spec.response.size() + spec.features);
  const double half = (n - 1) / 2;
  const double null_evidence = boost::math::lgamma(half) - std::log(2 * std::sqrt(n)) -
                               half * std::log(2 * std::numbers::pi * half) -
                               (n - 1) * std::log(y.sd);
  return constant - null_evidence;
}

}  // namespace cuelbo::detail
