// Finds a regression's posterior mode, on the host and in double, by Newton steps for the
// coefficients that alternate with a search for each extra.
#include <fmt/format.h>

#include <Eigen/QR>
#include <algorithm>
#include <cmath>

#include "base/interrupt.hpp"
#include "base/linear_algebra.hpp"
#include "cuelbo/error.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {
namespace {

/// Householder's QR in place, a panel of columns at a time so that it can be interrupted.
void triangulate(Matrix& a) {
  constexpr Index kPanel = 48;
  constexpr Index kUpdated = 256;
  for (Index first = 0; first < std::min(a.rows(), a.cols()); first += kPanel) {
    const Index rows = a.rows() - first;
    const Index end = std::min(first + kPanel, a.cols());
    Eigen::Ref<Matrix> panel = a.block(first, first, rows, end - first);
    const Eigen::HouseholderQR<Eigen::Ref<Matrix>> qr(panel);
    for (Index next = end; next < a.cols(); next += kUpdated) {
      allow_interrupt();
      a.block(first, next, rows, std::min(kUpdated, a.cols() - next))
          .applyOnTheLeft(qr.householderQ().transpose());
    }
  }
}

/// With few rows per coefficient, the joint mode of a scale lies far below its posterior.
Index extras_with_modes(const Regression& r) { return r.rows > 2 * r.features ? r.extras() : 0; }

class ModeFinder {
 public:
  explicit ModeFinder(const Regression& r)
      : r_(r),
        has_scale_(r.traits().has_scale()),
        x_(as_rows(r.design, r.features)),
        beta_(as_vector(r.prior_mean)),
        prior_root_(as_vector(r.prior_sd).cwiseInverse()),
        d_(Vector::Zero(r.rows)) {
    // A prior with heavy tails may have a mode of its own, so the search begins at the data's.
    for (const kernels::CoefficientPrior& other : r.other_priors)
      prior_root_[other.column] = 1 / r.wide_priors.sd[to_size(other.column)];

    if (has_scale_) {
      const auto shift = as_vector(r.shift).array();
      const double spread = std::sqrt((shift - shift.mean()).square().mean());
      logs_[0] = spread > 0 ? std::log(spread) : r.extra_priors[0].location;
    }
  }

  Guess find() {
    // Enough for a sigma that has no mode, as with a Student response of mostly ties, to collapse.
    constexpr int kMaxSteps = 400;
    constexpr double kSmallGain = 0.01;
    // The first step expands about the anchors, where every row is fitted well.
    const Vector from_anchors = beta_ + newton_step(predictors(beta_));
    if (!(log_joint(beta_) > log_joint(from_anchors))) beta_ = from_anchors;
    for (int step = 0; step < kMaxSteps; ++step) {
      const double before = log_joint(beta_);
      d_ = predictors(beta_);
      for (Index k = 0; k < extras_with_modes(r_); ++k) move_extra(k);
      match_other_priors();
      if (climb(newton_step(d_)) - before < kSmallGain) break;
    }
    d_ = predictors(beta_);
    refuse_exact_fit();
    return assemble();
  }

 private:
  using Extras = kernels::PerExtra<double>;

  [[nodiscard]] Vector predictors(const Vector& beta) const {
    allow_interrupt();
    return x_ * beta + as_vector(r_.shift);
  }

  [[nodiscard]] Extras prepare(const Extras& logs) const {
    Extras prepared{};
    for (int k = 0; k < r_.extras(); ++k) prepared[k] = r_.kernel->prepare(k, std::exp(logs[k]));
    return prepared;
  }

  [[nodiscard]] ScalarKernel::Term term(Index row, double d, const Extras& prepared) const {
    return r_.kernel->term(d, {r_.observed[to_size(2 * row)], r_.observed[to_size(2 * row + 1)]},
                           prepared.items);
  }

  /// The log likelihood and the extras' priors, with their slopes in the extras' logs.
  [[nodiscard]] ScalarKernel::Normaliser sum_rows(const Vector& d, const Extras& logs) const {
    allow_interrupt();
    ScalarKernel::Normaliser sum = r_.kernel->normaliser(logs.items, r_.tabulated());
    for (Index k = 0; k < r_.extras(); ++k) {
      const kernels::LogSloped<double> prior = r_.extra_priors[k].at(logs[k]);
      sum.value += prior.value;
      sum.slopes[k] += prior.slope;
    }
    const Extras prepared = prepare(logs);
    for (Index i = 0; i < r_.rows; ++i) {
      const ScalarKernel::Term t = term(i, d[i], prepared);
      sum.value += t.value;
      for (int k = 0; k < kernels::kMostExtras; ++k) sum.slopes[k] += t.extra_slopes[k];
    }
    return sum;
  }

  [[nodiscard]] double log_joint(const Vector& beta) const {
    Eigen::ArrayXd priors =
        -0.5 * (beta - as_vector(r_.prior_mean)).cwiseQuotient(as_vector(r_.prior_sd)).cwiseAbs2();
    for (const auto& [column, density] : r_.other_priors)
      priors[column] = density.at(beta[column]).value;
    return sum_rows(predictors(beta), logs_).value + priors.sum();
  }

  /// Each prior that is not normal is stood in for by the normal of the same location and slope.
  void match_other_priors() {
    for (const auto& [column, density] : r_.other_priors) {
      const double distance =
          std::max(std::abs(beta_[column] - density.location), 0.5 / density.rate);
      prior_root_[column] = std::sqrt(-density.at(density.location + distance).slope / distance);
    }
  }

  /// The Newton step from the predictors `current`, with the likelihood expanded about d_. It is
  /// solved as least squares, a block of rows at a time: raw collinear columns would lose every
  /// digit in the normal equations. Columns are reversed, so that the triangle's inverse is the
  /// covariance's lower Cholesky factor.
  Vector newton_step(const Vector& current) {
    const Index p = r_.features;
    const Index block = std::min(std::max<Index>(4 * p, 256), r_.rows);
    Matrix stack = Matrix::Zero(p + block, p + 1);
    stack.topLeftCorner(p, p).diagonal() = prior_root_.reverse();
    stack.col(p).head(p) = (as_vector(r_.prior_mean) - beta_).cwiseProduct(prior_root_).reverse();

    const Extras prepared = prepare(logs_);
    const double h = 1e-4 * (has_scale_ ? std::exp(logs_[0]) : 1);
    for (Index first = 0; first < r_.rows; first += block) {
      allow_interrupt();
      stack.bottomRows(block).setZero();
      for (Index i = first; i < std::min(first + block, r_.rows); ++i) {
        const double slope = term(i, d_[i], prepared).slope;
        double curvature = (slope - term(i, d_[i] + h, prepared).slope) / h;
        // Where a row's term is not concave, as for a Student outlier, use its secant instead.
        if (!(curvature > 0)) curvature = -slope / d_[i];
        if (!(curvature > 0) || !std::isfinite(curvature)) continue;
        const double root = std::sqrt(curvature);
        stack.row(p + i - first) << root * x_.row(i).reverse(),
            slope / root + root * (d_[i] - current[i]);
      }
      triangulate(stack);
      stack.topRows(p).triangularView<Eigen::StrictlyLower>().setZero();
    }
    triangle_ = stack.topLeftCorner(p, p);
    return triangle_.triangularView<Eigen::Upper>().solve(stack.col(p).head(p)).reverse();
  }

  /// Takes as much of the step as raises the log joint, and returns the new value.
  double climb(Vector step) {
    const double before = log_joint(beta_);
    for (int halving = 0; halving < 40; ++halving, step /= 2) {
      const double after = log_joint(beta_ + step);
      if (after >= before) {
        beta_ += step;
        return after;
      }
    }
    return before;
  }

  /// The slope and minus the second derivative, in the kth extra's log.
  [[nodiscard]] std::pair<double, double> slope_and_curvature(Index k) const {
    constexpr double kStep = 1e-3;
    Extras moved = logs_;
    moved[k] += kStep;
    const double slope = sum_rows(d_, logs_).slopes[k];
    return {slope, (slope - sum_rows(d_, moved).slopes[k]) / kStep};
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
  void refuse_exact_fit() const {
    constexpr double kLargestLogPrecision = 55;
    const std::span<const Extra> extras = r_.traits().extras;
    for (Index k = 0; const Extra& extra : extras) {
      if (!(logs_[k++] > kLargestLogPrecision) || extra.role != Extra::Role::precision) continue;
      throw InputError(fmt::format(
          "the predictors fit the response exactly, so the data put no limit on {}; is the "
          "response one value, or a function of the predictors?",
          extra.name));
    }
    if (!has_scale_ || r_.rows <= r_.features) return;
    const double rounding = 1e-13 * as_vector(r_.shift).cwiseAbs().maxCoeff();
    if (d_.cwiseAbs().maxCoeff() <= rounding || std::exp(logs_[0]) <= rounding) {
      throw InputError(fmt::format(
          "the predictors fit the response exactly, in all or most rows, so {} has no proper "
          "posterior and the evidence is infinite; is the response mostly one value, or a function "
          "of the predictors?",
          extras[0].name));
    }
  }

  [[nodiscard]] Guess assemble() const {
    const Index p = r_.features;
    const Index dim = p + r_.extras();
    Matrix factor = Matrix::Zero(dim, dim);
    factor.topLeftCorner(p, p) =
        triangle_.triangularView<Eigen::Upper>().solve(Matrix::Identity(p, p)).reverse();
    for (Index j = 0; j < p; ++j) factor.col(j) *= factor(j, j) < 0 ? -1 : 1;
    std::vector<double> mean = flatten(beta_);
    for (Index k = 0; k < r_.extras(); ++k) {
      mean.push_back(logs_[k]);
      const double least = has_scale_ && k == 0 ? 4 : 1;
      factor(p + k, p + k) = 1 / std::sqrt(std::max(least, slope_and_curvature(k).second));
    }
    return {mean, flatten(factor)};
  }

  const Regression& r_;
  bool has_scale_;
  Eigen::Map<const RowMatrix> x_;
  Vector beta_;
  Vector prior_root_;  ///< 1 / sd, of each normal prior or of a normal that stands in for one.
  Extras logs_{};
  Vector d_;         ///< The linear predictors, less their anchors, that Newton expands about.
  Matrix triangle_;  ///< R, with R^T R the precision of the reversed coefficients.
};

}  // namespace

Guess laplace_guess(const Regression& regression) { return ModeFinder(regression).find(); }

std::vector<Marginal> laplace_marginals(const Regression& regression) {
  const Guess guess = laplace_guess(regression);
  const auto factor = as_rows(guess.cholesky, size_of(guess.mean));
  std::vector<Marginal> marginals;
  marginals.reserve(guess.mean.size());
  for (Index j = 0; j < regression.features; ++j)
    marginals.push_back({.name = {}, .mean = guess.mean[to_size(j)], .sd = factor.row(j).norm()});
  for (Index k = 0; k < extras_with_modes(regression); ++k) {
    const Index j = regression.features + k;
    const double variance = std::pow(factor(j, j), 2);
    const double mean = std::exp(guess.mean[to_size(j)] + variance / 2);
    marginals.push_back({.name = {}, .mean = mean, .sd = mean * std::sqrt(std::expm1(variance))});
  }
  return marginals;
}

}  // namespace cuelbo::detail
