// Adam in whitened coordinates, where one rate suits every model. Each round's iterates are
// averaged and judged on fixed draws. The rate falls when a round gains little, and the best round
// is kept.
#include <algorithm>
#include <cmath>

#include "estimate/faults.hpp"
#include "estimate/pipeline.hpp"
#include "infer/fitters/optimise.hpp"

namespace cuelbo::detail {
namespace {

constexpr int kRoundSteps = 150;
constexpr int kDefaultSteps = 20000;
constexpr double kFirstRate = 0.04;
constexpr double kLastRate = 0.002;
constexpr double kSmallRoundGain = 0.002;

class AdamMoments {
 public:
  explicit AdamMoments(Index size) : mean_(Vector::Zero(size)), square_(Vector::Zero(size)) {}

  /// The step for a rate of 1.
  Vector step(Vector gradient) {
    constexpr double kMeanDecay = 0.9;
    constexpr double kSquareDecay = 0.99;
    // In whitened coordinates a smaller gradient has nothing left to gain, and is not scaled up.
    constexpr double kFloor = 0.02;
    // One wild draw would otherwise stall its coordinates for hundreds of steps.
    const double limit = 20 * std::sqrt(square_.sum() / (1 - std::pow(kSquareDecay, steps_))) + 1;
    if (steps_ > 0 && gradient.norm() > limit) gradient *= limit / gradient.norm();
    ++steps_;
    mean_ += (1 - kMeanDecay) * (gradient - mean_);
    square_ += (1 - kSquareDecay) * (gradient.cwiseAbs2() - square_);
    return mean_.array() / (1 - std::pow(kMeanDecay, steps_)) /
           ((square_.array() / (1 - std::pow(kSquareDecay, steps_))).sqrt() + kFloor);
  }

 private:
  Vector mean_;
  Vector square_;
  int steps_ = 0;
};

EstimateOptions step_options(const Job& job, const Distribution& q) {
  const FitOptions& fit = job.options;
  const Bound::Kind kind = fit.bound.kind;
  const bool plain = kind == Bound::Kind::jackknife || kind == Bound::Kind::thermodynamic;
  const bool pooled = kind == Bound::Kind::cubo || kind == Bound::Kind::piwae;
  const bool has_path = job.model.target()->abilities().gradient;
  // A score-function gradient's noise grows with the dimension.
  const Index least = has_path ? 128 : 256 * std::clamp<Index>(q.dim() / 8, 1, 16);
  return {.bound = fit.bound,
          .gradient = has_path ? (plain ? Gradient::reparam : Gradient::dreg)
                               : (plain ? Gradient::score : Gradient::vimco),
          .samples = kind == Bound::Kind::cubo ? 1024 : std::max<Index>(least, 4 * fit.bound.k),
          .seed = fit.seed,
          .sampling = pooled || q.noise_rows() > kSobolDimensions ? Sampling::iid : Sampling::rqmc,
          .scrambles = 1,
          .batch_rows = fit.batch_rows,
          .batches = 1};
}

class Adam {
 public:
  Adam(const Job& job, Distribution start, const Matrix& shape)
      : job_(job),
        uphill_(job.options.bound.kind == Bound::Kind::cubo ? -1 : 1),
        step_{step_options(job, start)},
        check_{step_.options, stream_for(Purpose::adam_check)},
        // Minimising an upper bound would move a model's own parameters the wrong way.
        coordinates_(job.model, job.tunes && uphill_ > 0, shape),
        best_{{std::move(start), job.model.tuned()}, {.stop = Stop::iteration_limit}} {
    check_.options.gradient = Gradient::none;
    check_.options.batch_rows = 0;
    check_.options.samples *= job.options.batch_rows > 0 ? 2 : 32;
  }

  Optimum run() {
    best_.convergence.trace.push_back(evaluate(best_, check_).value);
    if (!std::isfinite(best_.convergence.trace.back())) refuse_start(job_, best_.q, check_);
    const int most_steps = job_.options.max_iterations.value_or(kDefaultSteps);
    while (best_.convergence.iterations < most_steps && rate_ >= kLastRate &&
           !is_half_spent(job_.session)) {
      const int steps = std::min(kRoundSteps, most_steps - best_.convergence.iterations);
      const Vector average = run_round(steps);
      const Candidate candidate = coordinates_.at(average);
      const double value = evaluate(candidate, check_).value;
      const double gain =
          std::isfinite(value) ? uphill_ * (value - best_.convergence.trace.back()) : -1;
      if (gain > 0) static_cast<Candidate&>(best_) = candidate;
      best_.convergence.trace.push_back(gain > 0 ? value : best_.convergence.trace.back());
      if (gain < kSmallRoundGain && steps == kRoundSteps && stride_ == 1) rate_ /= 2;
      // A centre that ran one way for a whole round has far to go, as after a cold start.
      const double run =
          average.head(best_.q.dim()).cwiseAbs().maxCoeff() / (stride_ * rate_ * steps);
      stride_ = gain > 1 && run > 0.3 ? 3 * stride_ : std::max(stride_ / 9, 1.0);
    }
    if (rate_ < kLastRate) best_.convergence.stop = Stop::converged;
    return best_;
  }

 private:
  [[nodiscard]] Estimate evaluate(const Candidate& candidate, Request request) const {
    request.tuned = candidate.tuned;
    return run_pipeline(job_.session, job_.model, candidate.q, request);
  }

  /// The average of the later iterates.
  Vector run_round(int steps) {
    step_.baseline = best_.convergence.trace.back();
    coordinates_.centre_on(best_, [this](const Candidate& c) { return evaluate(c, step_); });
    AdamMoments moments(coordinates_.size());
    Vector x = Vector::Zero(coordinates_.size());
    Vector average = x;
    const int settling = steps / 3;
    for (int s = 0; s < steps; ++s) {
      const Candidate candidate = coordinates_.at(x);
      step_.stream = stream_for(Purpose::adam_step, best_.convergence.iterations++);
      const Estimate e = evaluate(candidate, step_);
      const Vector gradient = is_finite(e) ? coordinates_.pull_back(candidate, e) : Vector();
      if (gradient.size() > 0 && gradient.allFinite()) {
        Vector move = uphill_ * rate_ * moments.step(gradient);
        move.head(candidate.q.dim()) *= stride_;
        x += move;
      }
      if (s >= settling) average += x / (steps - settling);
    }
    return average;
  }

  const Job& job_;
  double uphill_;
  Request step_;
  Request check_;
  Coordinates coordinates_;
  Optimum best_;
  double rate_ = kFirstRate;
  double stride_ = 1;  ///< Multiplies the centre's rate.
};

}  // namespace

Optimum run_adam(const Job& job, Distribution start, const Matrix& shape) {
  return Adam(job, std::move(start), shape).run();
}

}  // namespace cuelbo::detail
