// Adam in whitened coordinates, where one rate suits every model. Each round's iterates are
// averaged and judged on fixed draws. The rate falls when a round gains little, and the best round
// is kept.
#include <algorithm>
#include <cmath>

#include "estimate/pipeline.hpp"
#include "fit/optimise.hpp"
#include "fit/whitening.hpp"

namespace cuelbo::detail {
namespace {

constexpr int kRoundSteps = 150;
constexpr int kDefaultSteps = 20000;
constexpr double kFirstRate = 0.04;
constexpr double kLastRate = 0.002;
constexpr double kSmallGain = 0.002;

class Moments {
 public:
  explicit Moments(Index size) : mean_(Vector::Zero(size)), square_(Vector::Zero(size)) {}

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

EstimateOptions step_options(const FitOptions& fit, const Distribution& q) {
  const Bound::Kind kind = fit.bound.kind;
  const bool plain = kind == Bound::Kind::jackknife || kind == Bound::Kind::thermodynamic;
  const bool pooled = kind == Bound::Kind::cubo || kind == Bound::Kind::piwae;
  return {.bound = fit.bound,
          .gradient = plain ? Gradient::reparam : Gradient::dreg,
          .samples = kind == Bound::Kind::cubo ? 1024 : std::max<Index>(128, 4 * fit.bound.k),
          .seed = fit.seed,
          .sampling = pooled || q.noise_rows() > kSobolDimensions ? Sampling::iid : Sampling::rqmc,
          .scrambles = 1,
          .batch_rows = fit.batch_rows,
          .batches = 1};
}

}  // namespace

Optimum run_adam(const Job& job, Distribution start, const Matrix& shape) {
  const double uphill = job.options.bound.kind == Bound::Kind::cubo ? -1 : 1;
  Request step{step_options(job.options, start)};
  Request check{step.options, stream_for(Purpose::adam_check)};
  check.options.gradient = Gradient::none;
  check.options.batch_rows = 0;
  check.options.samples *= job.options.batch_rows > 0 ? 2 : 32;
  const auto judge = [&](const Distribution& q) {
    return run_pipeline(job.session, job.model, q, check);
  };

  Optimum best{std::move(start), Stop::iteration_limit};
  double best_value = require_finite(judge(best.q), job.session.backend().precision()).value;
  best.trace.push_back(best_value);
  const int most_steps = job.options.max_iterations.value_or(kDefaultSteps);
  double rate = kFirstRate;
  while (best.iterations < most_steps) {
    const Whitening whitening(best.q, shape);
    Moments moments(whitening.size());
    Vector x = Vector::Zero(whitening.size());
    Vector average = x;
    const int steps = std::min(kRoundSteps, most_steps - best.iterations);
    const int settling = steps / 3;
    step.baseline = best_value;
    for (int s = 0; s < steps; ++s) {
      const Distribution q = whitening.at(x);
      step.stream = stream_for(Purpose::adam_step, best.iterations++);
      const Estimate e = run_pipeline(job.session, job.model, q, step);
      const Vector gradient = whitening.pull_back(q, as_vector(e.gradient));
      if (std::isfinite(e.value) && gradient.allFinite())
        x += uphill * rate * moments.step(gradient);
      if (s >= settling) average += x / (steps - settling);
    }

    Distribution candidate = whitening.at(average);
    const double value = judge(candidate).value;
    const double gain = std::isfinite(value) ? uphill * (value - best_value) : -1;
    if (gain > 0) {
      best.q = std::move(candidate);
      best_value = value;
    }
    best.trace.push_back(best_value);
    if (gain < kSmallGain && steps == kRoundSteps) rate /= 2;
    if (rate < kLastRate) {
      best.stop = Stop::converged;
      break;
    }
  }
  return best;
}

}  // namespace cuelbo::detail
