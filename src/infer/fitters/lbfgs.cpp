// With its draws fixed, the ELBO is a smooth function that L-BFGS maximises without a learning
// rate. Coordinates are whitened by the current q, so its Hessian is near the identity whatever the
// predictors' scales. The draws double until new ones no longer move the optimum.
#include "infer/fitters/optimise.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <bit>
#include <cmath>

#include <numbers>

#include "estimate/faults.hpp"
#include "estimate/pipeline.hpp"
#include "infer/common/budget.hpp"
#include "infer/fitters/descend.hpp"

namespace cuelbo::detail {
namespace {

constexpr int kRoundIterations = 10;
constexpr int kDefaultIterations = 2000;
/// In nats. In whitened coordinates, half the squared gradient is about what is left to gain.
constexpr double kRoundTolerance = 1e-4;
constexpr double kStageTolerance = 0.005;
constexpr double kHopelessGain = 0.2;
constexpr int kTellingStage = 8;

class Lbfgs {
 public:
  Lbfgs(const Job& job, Distribution start, const Matrix& shape)
      : job_(job),
        coordinates_(job.model, job.tunes, shape),
        result_{{std::move(start), job.model.tuned()}} {}

  Optimum run() {
    const Index dim = result_.q.dim();
    const Index first = first_draws();
    // In a user's model, an optimum that never settles is most often that of heavy tails.
    const int shift = job_.model.target()->abilities().by_user ? 15 : 19;
    const Index most = std::max(4 * first, std::min(Index{1} << shift, (Index{32} << shift) / dim));
    for (int stage = 0; first << stage <= most; ++stage) {
      if (stage > 0 &&
          job_.session.affordable() < job_.session.evaluations() + 4 * (first << stage))
        break;
      noise_ = matched_noise(job_.session, dim, first << stage, job_.options.seed, stage);
      begin_stage();
      const double before = current_.value;
      if (result_.convergence.trace.empty()) result_.convergence.trace.push_back(current_.value);
      result_.convergence.stop = finish_stage();
      if (result_.convergence.stop == Stop::iteration_limit) return result_;
      if (few_draws() || (stage > 0 && current_.value - before < kStageTolerance)) return result_;
      // Beside a cliff, more draws only find worse ones, and the optimum never settles.
      if (stage >= kTellingStage && current_.value - before > kHopelessGain) break;
    }
    result_.convergence.stop = Stop::sample_limit;
    return result_;
  }

  /// For a mean-field q. Far from the posterior, a step that moves the centre gains so much that it
  /// would carry the scales anywhere, so the two take turns.
  Optimum warm_up() {
    constexpr int kMostTurns = 60;
    const Index dim = result_.q.dim();
    noise_ = matched_noise(job_.session, dim, first_draws(), job_.options.seed, 0);
    begin_stage(kernels::kInfinity);
    for (int turn = 0; turn < kMostTurns; ++turn) {
      const Vector gradient = centre_coordinates();
      if (turn == 0 && gradient.squaredNorm() < 10.0 * static_cast<double>(dim)) break;
      const double before = current_.value;
      run_round(gradient, true);
      // Newton's step for each scale, if the log density is quadratic along it.
      const Eigen::ArrayXd change =
          -0.5 * (1 - as_vector(current_.gradient).tail(dim).array()).max(1.0 / 16).min(16).log();
      Vector parameters = as_vector(result_.q.parameters());
      parameters.tail(dim) += change.matrix();
      const Candidate rescaled{{Family::mean_field, dim, 0, flatten(parameters)}, result_.tuned};
      const double moved = current_.value - before;
      Estimate e = evaluate(rescaled);
      const bool better = e.value > current_.value;
      if (better) accept(rescaled, std::move(e));
      if (moved < 1 && (!better || change.abs().maxCoeff() < 0.4)) break;
    }
    return result_;
  }

 private:
  /// With very many independent normals, matching all their covariances would cost their square.
  [[nodiscard]] bool few_draws() const {
    return is_vast(job_.model) && result_.q.family() == Family::mean_field;
  }
  /// So few draws blur the optimum by this many times the usual tolerances.
  [[nodiscard]] double blur() const {
    return few_draws() ? static_cast<double>(result_.q.dim()) / 10 : 1;
  }

  [[nodiscard]] Index first_draws() const {
    if (few_draws()) return 32;
    return std::max<Index>(32, static_cast<Index>(std::bit_ceil(to_size(2 * result_.q.dim() + 2))));
  }

  [[nodiscard]] bool tunes() const { return job_.tunes && !result_.tuned.empty(); }

  void accept(const Candidate& candidate, Estimate e) {
    static_cast<Candidate&>(result_) = candidate;
    current_ = std::move(e);
  }

  /// Returns the gradient in the new coordinates.
  Vector centre_coordinates() {
    coordinates_.centre_on(result_, [this](const Candidate& c) { return evaluate(c); });
    return coordinates_.pull_back(result_, current_);
  }

  [[nodiscard]] Request request_at(const Candidate& candidate) const {
    Request request{{.samples = size_of(noise_) / candidate.q.dim()}, 0, noise_};
    request.tuned = candidate.tuned;
    return request;
  }

  /// A non-finite result has the value -infinity.
  [[nodiscard]] Estimate evaluate(const Candidate& candidate) const {
    Estimate e = run_pipeline(job_.session, job_.model, candidate.q, request_at(candidate));
    if (!is_finite(e)) e.value = -kernels::kInfinity;
    return e;
  }

  /// Evaluates q on new draws. One so wide that some fall off a cliff is first narrowed.
  void begin_stage(double steepest = 3) {
    const Distribution given = result_.q;
    Estimate e = evaluate(result_);
    for (int halving = 0; halving < 100; ++halving) {
      // The slope in an overall log scale is the entropy's, dim, less the likelihood's pull.
      const Index dim = result_.q.dim();
      Vector parameters = as_vector(result_.q.parameters());
      auto below = parameters.tail(parameters.size() - 2 * dim);
      const double slope = as_vector(e.gradient).segment(dim, dim).sum() +
                           as_vector(e.gradient).tail(below.size()).dot(below);
      if (std::isfinite(e.value) && slope > -steepest * static_cast<double>(dim)) break;
      parameters.segment(dim, dim).array() -= std::numbers::ln2;
      below /= 2;
      result_.q = {result_.q.family(), dim, 0, flatten(parameters)};
      e = evaluate(result_);
    }
    if (!std::isfinite(e.value)) refuse_start(job_, given, request_at(result_));
    current_ = std::move(e);
  }

  Stop finish_stage() {
    for (;;) {
      const Vector gradient = centre_coordinates();
      const double left_to_gain = 0.5 * gradient.squaredNorm();
      if (left_to_gain < tolerance()) return Stop::converged;
      if (out_of_iterations()) return Stop::iteration_limit;
      const double before = current_.value;
      run_round(gradient);
      // Beside a cliff the curvature is high, and a sizeable gradient has little left to give.
      if (current_.value - before < (tunes() ? 1e-7 : blur() * kStageTolerance / 5) &&
          !out_of_iterations()) {
        return left_to_gain < 0.1 * blur() ? Stop::converged : Stop::stalled;
      }
    }
  }

  /// A tuned parameter and q can climb a long ridge together, on which the gradient is tiny.
  [[nodiscard]] double tolerance() const { return tunes() ? 1e-16 : blur() * kRoundTolerance; }

  [[nodiscard]] bool out_of_iterations() const {
    return result_.convergence.iterations >=
               job_.options.max_iterations.value_or(kDefaultIterations) ||
           is_half_spent(job_.session);
  }

  void run_round(Vector start_gradient, bool hold_scales = false) {
    const Index dim = result_.q.dim();
    if (hold_scales) start_gradient.segment(dim, dim).setZero();
    // LBFGS++ makes its first step one unit long. In these units that is Newton's step, if short.
    const double unit = std::min(start_gradient.norm(), 1.0);
    const double start_value = current_.value;
    const auto loss = [&](const Vector& x, Vector& gradient) -> std::optional<double> {
      if (x.isZero(0)) {
        gradient = -unit * start_gradient;
        return 0;
      }
      if (out_of_iterations()) return std::nullopt;
      const Candidate candidate = coordinates_.at(unit * x);
      const Estimate e = evaluate(candidate);
      gradient = -unit * coordinates_.pull_back(candidate, e);
      if (hold_scales) gradient.segment(dim, dim).setZero();
      if (e.value > current_.value) {
        accept(candidate, e);
        ++result_.convergence.iterations;
        result_.convergence.trace.push_back(current_.value);
      }
      return start_value - e.value;
    };
    descend(loss, coordinates_.size(), (tunes() ? 3 : 1) * kRoundIterations,
            unit * std::sqrt(tolerance()));
  }

  const Job& job_;
  Coordinates coordinates_;
  Optimum result_;
  std::vector<double> noise_;
  Estimate current_;  ///< Of result_ on noise_.
};

}  // namespace

std::vector<double> matched_noise(Session& session, Index dim, Index draws, std::uint64_t seed,
                                  int stage) {
  const bool few = draws < 2 * dim;
  const EstimateOptions options{.samples = draws / 2,
                                .seed = seed,
                                .sampling = few ? Sampling::iid : Sampling::rqmc,
                                .scrambles = 1};
  std::vector<double> noise =
      draw_noise(session, dim, {options, stream_for(Purpose::optimise, stage)});
  noise.resize(2 * noise.size());
  Eigen::Map<Matrix> all(noise.data(), dim, draws);
  auto half = all.leftCols(draws / 2);
  if (few) {
    const Vector units = half.rowwise().norm().cwiseInverse() * std::sqrt(half.cols());
    half = units.asDiagonal() * half;
  } else {
    const Matrix covariance = half * half.transpose() / static_cast<double>(half.cols());
    covariance.llt().matrixL().solveInPlace(half);
  }
  all.rightCols(draws / 2) = -half;
  return noise;
}

Optimum maximise_elbo(const Job& job, Distribution start, const Matrix& shape) {
  return Lbfgs(job, std::move(start), shape).run();
}

Candidate warm_up(const Job& job, Distribution cold) {
  const Matrix own_scales;
  const Optimum warm = Lbfgs(job, std::move(cold), own_scales).warm_up();
  return {warm.q, warm.tuned};
}

}  // namespace cuelbo::detail
