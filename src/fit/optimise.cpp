// With its draws fixed, the ELBO is a smooth function that L-BFGS maximises without a learning
// rate. Coordinates are whitened by the current q, so its Hessian is near the identity whatever the
// predictors' scales. The draws double until new ones no longer move the optimum.
#include "fit/optimise.hpp"

#include <LBFGS.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "cuelbo/error.hpp"
#include "estimate/pipeline.hpp"

namespace cuelbo::detail {
namespace {

constexpr int kRoundIterations = 10;
/// In nats. In whitened coordinates, half the squared gradient is about what is left to gain.
constexpr double kRoundTolerance = 1e-4;
constexpr double kStageTolerance = 0.005;

/// Antithetic Sobol draws with mean 0 and covariance I, which make a Gaussian posterior's ELBO
/// exact.
std::vector<double> matched_noise(Session& session, Index dim, Index draws, std::uint64_t seed,
                                  int stage) {
  const EstimateOptions options{
      .samples = draws / 2, .seed = seed, .sampling = Sampling::rqmc, .scrambles = 1};
  std::vector<double> noise =
      draw_noise(session, dim, {options, stream_for(Purpose::optimise, stage)});
  noise.resize(2 * noise.size());
  Eigen::Map<Matrix> all(noise.data(), dim, draws);
  auto half = all.leftCols(draws / 2);
  const Matrix covariance = half * half.transpose() / static_cast<double>(half.cols());
  covariance.llt().matrixL().solveInPlace(half);
  all.rightCols(draws / 2) = -half;
  return noise;
}

/// Coordinates about an origin: mean = origin + shape * m, and factor = origin's factor * T. They
/// are laid out as the family's parameters are, for m and T.
class Whitening {
 public:
  Whitening(Family family, const Normal& origin, const Matrix& shape)
      : family_(family), origin_(origin), shape_(diagonal() ? shape : origin.factor) {}

  [[nodiscard]] Index size() const { return LocationScale::count_parameters(family_, dim()); }

  [[nodiscard]] Normal at(Vector x) const {
    x.segment(dim(), dim()) *= kLogScaleUnit;
    const Normal relative = Normal::from(LocationScale(family_, dim(), flatten(x)));
    const Vector mean = origin_.mean + shape_ * relative.mean;
    if (diagonal()) return {mean, origin_.factor.cwiseProduct(relative.factor)};
    return {mean, origin_.lower() * relative.factor};
  }

  /// Maps a gradient in q's own parameters to these coordinates.
  [[nodiscard]] Vector pull_back(const Normal& q, Vector gradient) const {
    const Index n = dim();
    gradient.head(n) = shape_.transpose() * gradient.head(n);
    if (!diagonal()) {
      Matrix g = gradient.segment(n, n).cwiseQuotient(q.factor.diagonal()).asDiagonal();
      for (Index i = 1, at = 2 * n; i < n; at += i++) g.row(i).head(i) = gradient.segment(at, i);
      g = origin_.factor.transpose() * g;
      gradient.segment(n, n) =
          g.diagonal().cwiseProduct(q.factor.diagonal()).cwiseQuotient(origin_.factor.diagonal());
      for (Index i = 1, at = 2 * n; i < n; at += i++) gradient.segment(at, i) = g.row(i).head(i);
    }
    gradient.segment(n, n) *= kLogScaleUnit;
    return gradient;
  }

 private:
  /// The ELBO's curvature in a log scale is 2.
  static constexpr double kLogScaleUnit = 1 / std::numbers::sqrt2;

  [[nodiscard]] bool diagonal() const { return family_ == Family::mean_field; }
  [[nodiscard]] Index dim() const { return origin_.dim(); }

  Family family_;
  const Normal& origin_;
  const Matrix& shape_;
};

class Optimiser {
 public:
  Optimiser(Session& session, const Model& model, Family family, Normal start, const Matrix& shape,
            const FitOptions& options)
      : session_(session),
        model_(model),
        family_(family),
        shape_(shape),
        options_(options),
        result_{std::move(start)} {}

  Optimum run() {
    const Index dim = result_.q.dim();
    const auto first = std::max<Index>(32, static_cast<Index>(std::bit_ceil(to_size(2 * dim + 2))));
    const Index most = std::max(4 * first, std::min(Index{1} << 19, (Index{1} << 24) / dim));
    for (int stage = 0; first << stage <= most; ++stage) {
      noise_ = matched_noise(session_, dim, first << stage, options_.seed, stage);
      begin_stage();
      const double before = value_;
      if (result_.trace.empty()) result_.trace.push_back(value_);
      result_.stop = finish_stage();
      if (result_.stop == Stop::iteration_limit) return result_;
      if (stage > 0 && value_ - before < kStageTolerance) return result_;
    }
    result_.stop = Stop::sample_limit;
    return result_;
  }

 private:
  /// A non-finite result has the value -infinity.
  [[nodiscard]] Estimate evaluate(const Normal& q) const {
    const Request request{{.samples = size_of(noise_) / q.dim()}, 0, noise_};
    Estimate e = run_pipeline(session_, model_, q.as(family_), request);
    if (!std::isfinite(e.value) || !as_vector(e.gradient).allFinite())
      e.value = -kernels::kInfinity;
    return e;
  }

  void accept(Normal q, const Estimate& e) {
    result_.q = std::move(q);
    value_ = e.value;
    gradient_ = as_vector(e.gradient);
  }

  /// Evaluates q on new draws. One so wide that some fall off a cliff is first narrowed.
  void begin_stage() {
    Estimate e = evaluate(result_.q);
    for (int halving = 0; halving < 100; ++halving) {
      // The slope in an overall log scale is the entropy's, dim, less the likelihood's pull.
      const LocationScale q = result_.q.as(family_);
      const Index dim = q.dim();
      const Index below = size_of(e.gradient) - 2 * dim;
      const double slope =
          as_vector(e.gradient).segment(dim, dim).sum() +
          as_vector(e.gradient).tail(below).dot(as_vector(q.parameters()).tail(below));
      if (std::isfinite(e.value) && slope > -3.0 * static_cast<double>(dim)) break;
      result_.q.factor /= 2;
      e = evaluate(result_.q);
    }
    accept(result_.q, require_finite(e, session_.backend().precision()));
  }

  Stop finish_stage() {
    for (;;) {
      const Normal origin = result_.q;
      const Whitening whitening(family_, origin, shape_);
      const Vector gradient = whitening.pull_back(origin, gradient_);
      const double left_to_gain = 0.5 * gradient.squaredNorm();
      if (left_to_gain < kRoundTolerance) return Stop::converged;
      if (iterations() >= options_.max_iterations) return Stop::iteration_limit;
      const double before = value_;
      run_round(whitening, gradient);
      // Beside a cliff the curvature is high, and a sizeable gradient has little left to give.
      if (value_ - before < kStageTolerance / 5 && iterations() < options_.max_iterations) {
        return left_to_gain < 0.1 ? Stop::converged : Stop::stalled;
      }
    }
  }

  [[nodiscard]] int iterations() const { return static_cast<int>(result_.trace.size()) - 1; }

  void run_round(const Whitening& whitening, const Vector& start_gradient) {
    // LBFGS++ makes its first step one unit long. In these units that is Newton's step, if short.
    const double unit = std::min(start_gradient.norm(), 1.0);
    const double start_value = value_;
    struct OutOfIterations {};
    const auto objective = [&](const Vector& x, Vector& gradient) {
      if (x.isZero(0)) {
        gradient = -unit * start_gradient;
        return 0.0;
      }
      if (iterations() >= options_.max_iterations) throw OutOfIterations{};
      const Normal q = whitening.at(unit * x);
      const Estimate e = evaluate(q);
      gradient = -unit * whitening.pull_back(q, as_vector(e.gradient));
      if (e.value > value_) {
        accept(q, e);
        result_.trace.push_back(value_);
      }
      return start_value - e.value;
    };

    LBFGSpp::LBFGSParam<double> parameters;
    parameters.m = kRoundIterations;
    parameters.max_iterations = kRoundIterations;
    parameters.epsilon = unit * std::sqrt(kRoundTolerance);
    parameters.epsilon_rel = 0;
    parameters.linesearch = LBFGSpp::LBFGS_LINESEARCH_BACKTRACKING_WOLFE;
    parameters.max_linesearch = 20;
    Vector x = Vector::Zero(whitening.size());
    double minimum = 0;
    // However the round ends, the best point seen has been kept, and the caller judges it.
    try {
      LBFGSpp::LBFGSSolver<double, LBFGSpp::LineSearchBacktracking>(parameters)
          .minimize(objective, x, minimum);
    } catch (const Error&) {
      throw;
    } catch (const OutOfIterations&) {
      return;
    } catch (const std::runtime_error&) {  // the line search failed
      return;
    } catch (const std::logic_error&) {  // rounding spoiled the search direction
      return;
    }
  }

  Session& session_;
  const Model& model_;
  Family family_;
  const Matrix& shape_;
  const FitOptions& options_;
  Optimum result_;
  std::vector<double> noise_;
  double value_ = 0;  ///< Of result_.q on noise_,
  Vector gradient_;   ///< in q's own parameters.
};

}  // namespace

Optimum maximise_elbo(Session& session, const Model& model, Family family, Normal start,
                      const Matrix& shape, const FitOptions& options) {
  return Optimiser(session, model, family, std::move(start), shape, options).run();
}

}  // namespace cuelbo::detail
