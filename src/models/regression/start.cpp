// Finds a regression's posterior mode, by Newton steps for the coefficients that alternate with a
// search for each extra. The sums over rows are the back end's.
#include "models/regression/start.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cuelbo/error.hpp"
#include "runtime/triangles.hpp"

namespace cuelbo::detail {
namespace {

using kernels::TermRows;

constexpr double kSmallGain = 0.01;

/// With few rows per coefficient, the joint mode of a scale lies far below its posterior.
Index extras_with_modes(const Regression& r) {
  return r.observations > 2 * r.features ? r.extras() : 0;
}

class ModeFinder {
 public:
  /// With `wide`, the regression's wide priors take the place of its own.
  ModeFinder(const Regression& r, RowExpansion& rows, bool wide)
      : r_(r),
        rows_(rows),
        has_scale_(r.traits().has_scale()),
        prior_mean_(as_vector(wide ? r.wide_priors.mean : r.prior_mean)),
        prior_sd_(as_vector(wide ? r.wide_priors.sd : r.prior_sd)),
        other_priors_(r.other_priors.data(), wide ? 0 : r.other_priors.size()),
        extra_priors_(wide ? r.wide_priors.extras : r.extra_priors),
        beta_(prior_mean_),
        prior_root_(prior_sd_.cwiseInverse()) {
    // A prior with heavy tails may have a mode of its own, so the search begins at the data's.
    for (const kernels::CoefficientPrior& other : other_priors_)
      prior_root_[other.column] = 1 / r.wide_priors.sd[to_size(other.column)];

    if (has_scale_) {
      const auto shift = as_vector(r.shift).array();
      const double spread =
          std::sqrt((shift - shift.mean()).square().sum() / static_cast<double>(r.observations));
      logs_[0] = spread > 0 ? std::log(spread) : extra_priors_[0].location;
    }
  }

  Spread find(double small_gain) {
    // Enough for a sigma that has no mode, as with a Student response of mostly ties, to collapse.
    constexpr int kMaxSteps = 400;
    const double at_prior = height_at(beta_);
    // The first step expands about the anchors, where every row is fitted well.
    const Vector from_anchors = beta_ + newton_step(true);
    double height = height_at(from_anchors);
    if (at_prior > height) {
      height = height_at(beta_);
    } else {
      beta_ = from_anchors;
    }
    for (int step = 0; step < kMaxSteps; ++step) {
      const double before = height;
      for (Index k = 0; k < extras_with_modes(r_); ++k) move_extra(k);
      if (extras_with_modes(r_) > 0) height = log_joint(beta_);
      match_other_priors();
      height = climb(newton_step(false), height);
      if (height - before < small_gain) break;
    }
    require_residuals();
    return assemble();
  }

 private:
  using Extras = kernels::PerExtra<double>;

  [[nodiscard]] RowRule rule_at(const Extras& logs) const {
    return {.nodes = {{0, 1, 0}}, .extras_nodes = {{.prepared = prepare_extras(r_, logs)}}};
  }

  /// The log likelihood and the extras' priors, with their slopes in the extras' logs.
  [[nodiscard]] ScalarKernel::Normaliser sum_rows(const Extras& logs) const {
    ScalarKernel::Normaliser sum = r_.extra_terms(logs, extra_priors_);
    const RowTotalsOfTerms rows = rows_.sum(rule_at(logs));
    sum.value += rows.of(TermRows::kValue);
    for (Index k = 0; k < r_.extras(); ++k) sum.slopes[k] += rows.of(TermRows::kExtraSlopes + k);
    return sum;
  }

  /// The rows must be centred there.
  [[nodiscard]] double log_joint(const Vector& beta) const {
    Eigen::ArrayXd priors = -0.5 * (beta - prior_mean_).cwiseQuotient(prior_sd_).cwiseAbs2();
    for (const auto& [column, density] : other_priors_)
      priors[column] = density.at(beta[column]).value;
    return sum_rows(logs_).value + priors.sum();
  }

  double height_at(const Vector& beta) {
    rows_.centre_on(beta);
    return log_joint(beta);
  }

  /// Each prior that is not normal is stood in for by the normal of the same location and slope.
  void match_other_priors() {
    for (const auto& [column, density] : other_priors_) {
      const double distance =
          std::max(std::abs(beta_[column] - density.location), 0.5 / density.rate);
      prior_root_[column] = std::sqrt(-density.at(density.location + distance).slope / distance);
    }
  }

  /// Raw collinear columns would lose every digit in the normal equations. Those are then formed
  /// again from rows that the last factor has whitened (shifted Cholesky QR, Fukaya et al. 2020).
  Vector newton_step(bool from_anchors) {
    constexpr int kMostRounds = 6;
    const Index p = r_.features;
    RowRule rule = rule_at(logs_);
    rule.nodes = {{0, 1, -1}, {1, 0, 1}};
    rule.least_sd = 1e-4 * (has_scale_ ? std::exp(logs_[0]) : 1);
    rule.concave = true;
    rule.from_anchors = from_anchors;
    const Vector prior_precision = prior_root_.cwiseAbs2();
    const Vector prior_pull = (prior_mean_ - beta_).cwiseProduct(prior_precision);
    for (int round = 0; round < kMostRounds; ++round) {
      const bool whitens = basis_.size() > 0;
      const RowTotalsOfTerms sums = rows_.sum(
          rule, {.products = RowShape::Products::all, .whitener = &basis_, .whitens = whitens});
      Matrix precision = sums.products.topLeftCorner(p, p);
      Vector pull = sums.pulls.col(TermRows::kSlope).head(p);
      const Matrix basis = whitens ? basis_.topLeftCorner(p, p) : Matrix();
      if (whitens) {
        const Matrix scaled = basis * prior_root_.asDiagonal();
        precision += scaled * scaled.transpose();
        pull += basis * prior_pull;
      } else {
        precision.diagonal() += prior_precision;
        pull += prior_pull;
      }
      if (std::optional<Matrix> root = cholesky_of(precision, kLeastPivotShare)) {
        root_ = std::move(*root);
        root_.triangularView<Eigen::Lower>().solveInPlace(pull);
        root_.transpose().triangularView<Eigen::Upper>().solveInPlace(pull);
        return whitens ? basis.transpose() * pull : pull;
      }
      if (!whitens && !(precision.allFinite() && precision.diagonal().minCoeff() > 1e-200)) {
        basis_ = column_units().cwiseInverse().asDiagonal();
        continue;
      }
      precision.diagonal() *= 1 + 1e-11;
      std::optional<Matrix> shifted = cholesky_of(std::move(precision));
      if (!shifted || !shifted->allFinite()) break;
      root_ = std::move(*shifted);
      basis_ = whitener();
    }
    throw Error("the posterior's curvature is not finite; rescale data that are huge or tiny");
  }

  /// For columns whose squares are out of range: each one's largest entry, or its prior's root.
  [[nodiscard]] Vector column_units() const {
    Vector units = Vector::Ones(r_.features + r_.extras());
    units.head(r_.features) = prior_root_;
    const auto take = [&](std::span<const double> band) {
      for (Index cell = 0; const double x : band) {
        double& unit = units[cell++ % r_.features];
        unit = std::max(unit, std::abs(x));
      }
    };
    r_.coded.empty() ? take(r_.design) : r_.coded.for_each_band(take);
    return units;
  }

  /// For the last Newton step's precision, and with 1 for each extra.
  [[nodiscard]] Matrix whitener() const {
    const Index p = r_.features;
    Matrix all = Matrix::Identity(p + r_.extras(), p + r_.extras());
    const Matrix inverse = inverse_of(root_);
    all.topLeftCorner(p, p) =
        basis_.size() > 0 ? product_of(inverse, basis_.topLeftCorner(p, p)) : inverse;
    return all;
  }

  /// Takes as much of the step as raises the log joint from `before`, and returns the new value.
  double climb(Vector step, double before) {
    for (int halving = 0; halving < 40; ++halving, step /= 2) {
      const double after = height_at(beta_ + step);
      if (after >= before) {
        beta_ += step;
        return after;
      }
      // What is left is only rounding.
      if (before - after < 1e-13 * std::abs(before)) break;
    }
    rows_.centre_on(beta_);
    return before;
  }

  /// The slope and minus the second derivative, in the kth extra's log.
  [[nodiscard]] std::pair<double, double> slope_and_curvature(Index k) const {
    constexpr double kStep = 1e-3;
    Extras moved = logs_;
    moved[k] += kStep;
    const double slope = sum_rows(logs_).slopes[k];
    return {slope, (slope - sum_rows(moved).slopes[k]) / kStep};
  }

  void move_extra(Index k) {
    double reach = 2;
    double last_move = 0;
    for (int step = 0; step < 40; ++step) {
      const auto [slope, curvature] = slope_and_curvature(k);
      if (!std::isfinite(slope)) return;
      if (slope * last_move < 0) reach /= 2;
      last_move = std::clamp(slope / std::max(curvature, 1e-9), -reach, reach);
      logs_[k] += last_move;
      if (std::abs(last_move * slope) < 1e-3) return;
    }
  }

  /// With no residuals, the likelihood grows without limit as a scale falls or a precision rises.
  void require_residuals() const {
    const std::span<const Extra> extras = r_.traits().extras;
    for (Index k = 0; const Extra& extra : extras) {
      if (logs_[k++] > kLargestLogPrecision && extra.role == Extra::Role::precision)
        refuse_exact_fit(extra);
    }
    if (!has_scale_ || r_.rows <= r_.features) return;
    const double rounding = 1e-13 * as_vector(r_.shift).cwiseAbs().maxCoeff();
    if (as_vector(rows_.centres()).cwiseAbs().maxCoeff() <= rounding ||
        std::exp(logs_[0]) <= rounding)
      refuse_exact_fit(extras[0]);
  }

  [[nodiscard]] Spread assemble() const {
    const Index p = r_.features;
    Spread q{.mean = Vector(p + r_.extras()), .whitener = whitener(), .whitens = basis_.size() > 0};
    q.mean.head(p) = beta_;
    for (Index k = 0; k < r_.extras(); ++k) {
      q.mean[p + k] = logs_[k];
      const double least = has_scale_ && k == 0 ? 4 : 1;
      q.whitener(p + k, p + k) = 1 / std::sqrt(std::max(least, slope_and_curvature(k).second));
    }
    return q;
  }

  const Regression& r_;
  RowExpansion& rows_;
  bool has_scale_;
  Vector prior_mean_;
  Vector prior_sd_;
  std::span<const kernels::CoefficientPrior> other_priors_;
  kernels::PerExtra<kernels::PriorDensity> extra_priors_;
  Vector beta_;
  Vector prior_root_;  ///< 1 / sd, of each normal prior or of a normal that stands in for one.
  Extras logs_{};
  Matrix basis_;  ///< What the rows are multiplied by, if they need that.
  Matrix root_;   ///< The Cholesky factor of the precision, in that basis.
};

/// A GPU would spend longer on a small regression's launches than the host on its sums.
Spread find_mode(const Regression& r, Backend& backend, bool wide) {
  const std::unique_ptr<Backend> host =
      backend.device() != Device::cpu && !r.is_large() ? make_host_backend() : nullptr;
  RowExpansion rows(r, host ? *host : backend);
  return ModeFinder(r, rows, wide).find(kSmallGain);
}

}  // namespace

void refuse_exact_fit(const Extra& extra) {
  throw InputError(
      extra.role == Extra::Role::scale
          ? fmt::format(
                "the predictors fit the response exactly, in all or most rows, so {} has no "
                "proper posterior and the evidence is infinite; is the response mostly one "
                "value, or a function of the predictors?",
                extra.name)
          : fmt::format(
                "the predictors fit the response exactly, so the data put no limit on {}; is "
                "the response one value, or a function of the predictors?",
                extra.name));
}

Spread laplace_spread(const Regression& regression, RowExpansion& rows, double small_gain) {
  return ModeFinder(regression, rows, false).find(small_gain);
}

Guess laplace_guess(const Regression& regression, Backend& backend) {
  const Spread q = find_mode(regression, backend, false);
  return {flatten(q.mean), flatten(root_of_gram(q.whitener))};
}

std::vector<Marginal> laplace_marginals(const Regression& regression, Backend& backend) {
  const Spread q = find_mode(regression, backend, true);
  std::vector<Marginal> marginals;
  marginals.reserve(to_size(q.mean.size()));
  for (Index j = 0; j < regression.features; ++j)
    marginals.push_back({.name = {}, .mean = q.mean[j], .sd = q.whitener.col(j).blueNorm()});
  for (Index k = 0; k < extras_with_modes(regression); ++k) {
    const Index j = regression.features + k;
    const double variance = std::pow(q.whitener(j, j), 2);
    const double mean = std::exp(q.mean[j] + variance / 2);
    marginals.push_back({.name = {}, .mean = mean, .sd = mean * std::sqrt(std::expm1(variance))});
  }
  return marginals;
}

}  // namespace cuelbo::detail
