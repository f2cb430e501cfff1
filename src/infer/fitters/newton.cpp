// At the ELBO's maximum, the mean gradient of log p is 0 and q's precision is its mean curvature
// (Opper and Archambeau 2009). Newton's steps solve both at once, with one pass over the data each.
#include "infer/fitters/newton.hpp"

#include "core/expansion.hpp"
#include "math/verdict.hpp"
#include "runtime/triangles.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kFirstNodes = 5;
constexpr Index kMostNodes = 45;
constexpr int kMostSteps = 30;
/// In nats, of what the next step promises.
constexpr double kTolerance = 0.002;
/// Where the curvature hardly depends on q, a step that promises this little needs no check.
constexpr double kNarrowTolerance = 0.05;

struct Step {
  Spread q;
  double gain = 0;  ///< If log p were quadratic, and the whole step were taken.
};

/// Goes a share of the way to the precision and mean that `e` asks for.
std::optional<Step> step_correlated(const Spread& q, const Expected& e, double share) {
  const Index dim = q.mean.size();
  const Matrix& w = q.whitener;
  if (!q.whitens && share == 1) {
    const std::optional<Matrix> root = cholesky_of(e.curvature);
    if (!root) return {};
    Step step{{.mean = q.mean, .whitener = inverse_of(*root)}};
    const Vector pull = step.q.whitener * e.gradient;
    step.q.mean += step.q.whitener.transpose() * pull;
    const Matrix products = e.curvature.cwiseProduct(gram_of(w)).triangularView<Eigen::Lower>();
    const double trace = 2 * products.sum() - products.trace();
    step.gain = (pull.squaredNorm() + trace - static_cast<double>(dim)) / 2 -
                root->diagonal().cwiseProduct(w.diagonal()).array().log().sum();
    return step;
  }
  // In q's own noise its precision is the identity, from which a short step stays positive.
  Matrix precision = e.curvature.selfadjointView<Eigen::Lower>();
  if (!q.whitens) precision = w * precision * w.transpose();
  precision = share * precision + (1 - share) * Matrix::Identity(dim, dim);
  const std::optional<Matrix> root = cholesky_of(precision);
  if (!root) return {};
  const Matrix inverse = inverse_of(*root);
  const Vector pull = inverse * (q.whitens ? e.gradient : w * e.gradient);
  Step step{{.mean = q.mean, .whitener = product_of(inverse, w), .whitens = q.whitens}};
  step.q.mean += share * (step.q.whitener.transpose() * pull);
  step.gain = (pull.squaredNorm() + precision.trace() - static_cast<double>(dim)) / 2 -
              root->diagonal().array().log().sum();
  return step;
}

/// The mean moves as it would with the correlations of `whitener`.
Step step_independent(const Spread& q, const Expected& e, const Matrix& whitener, double share) {
  const Eigen::ArrayXd ratios = (e.curvature.array() * q.sds.array().square()).max(1e-2).min(1e2);
  const Vector pull = whitener * e.gradient;
  return {{.mean = q.mean + share * (whitener.transpose() * pull),
           .sds = q.sds.array() * ratios.pow(-share / 2)},
          (pull.squaredNorm() + (ratios - 1 - ratios.log()).sum()) / 2};
}

class NewtonAscent {
 public:
  using Stepper = std::function<std::optional<Step>(const Spread&, const Expected&, double share)>;

  NewtonAscent(const Job& job, Expansion& expansion, Spread start, std::optional<int> most_steps)
      : q(std::move(start)), job_(job), expansion_(expansion), most_steps_(most_steps) {}

  /// Whether it converged, or stopped at the user's limits.
  bool run(const Stepper& stepper) {
    elbo = evaluate(q, at_q_);
    if (!std::isfinite(elbo)) return false;
    convergence.trace.push_back(elbo);
    for (int turn = 0; turn < kMostSteps; ++turn) {
      std::optional<Step> step = stepper(q, at_q_, 1);
      const double gain = step ? step->gain : kernels::kInfinity;
      if (at_q_.is_narrow && !q.is_independent() && gain < kNarrowTolerance) {
        q = std::move(step.value().q);
        return true;
      }
      if (gain < kTolerance) {
        if (error < kTolerance / 10 || nodes_ == kMostNodes ||
            (!q.is_independent() && nodes_ > kFirstNodes))
          return true;
        if (!refine()) return false;
        continue;
      }
      if (convergence.iterations >= most_steps_.value_or(kMostSteps) ||
          is_half_spent(job_.session)) {
        convergence.stop = Stop::iteration_limit;
        return true;
      }
      // A coarse rule's derivatives need not be those of its value.
      if (!climb(std::move(step), stepper) && (nodes_ == kMostNodes || !refine())) return false;
    }
    return false;
  }

  Spread q;
  Convergence convergence{};
  double elbo = 0;
  double error = kernels::kInfinity;  ///< What the last finer rule changed it by.

 private:
  double evaluate(const Spread& own, Expected& e) const {
    e = expansion_.expect(own, nodes_);
    job_.session.advance(nodes_);
    const Vector scales = own.is_independent() ? own.sds : Vector(own.whitener.diagonal());
    return e.value + (scales.array().log() + (0.5 + kernels::kHalfLogTwoPi)).sum();
  }

  bool refine() {
    nodes_ *= 3;
    const double coarse = std::exchange(elbo, evaluate(q, at_q_));
    error = std::abs(elbo - coarse);
    convergence.trace.back() = elbo;
    return std::isfinite(elbo);
  }

  bool climb(std::optional<Step> step, const Stepper& stepper) {
    constexpr int kMostHalvings = 5;
    for (int halving = 1;; ++halving) {
      Expected e;
      if (const double value = step ? evaluate(step->q, e) : elbo; value > elbo) {
        q = std::move(step.value().q);
        at_q_ = std::move(e);
        convergence.trace.push_back(elbo = value);
        ++convergence.iterations;
        return true;
      }
      if (halving > kMostHalvings) return false;
      step = stepper(q, at_q_, std::ldexp(1.0, -halving));
    }
  }

  const Job& job_;
  Expansion& expansion_;
  std::optional<int> most_steps_;
  Index nodes_ = kFirstNodes;
  Expected at_q_;
};

}  // namespace

std::optional<NewtonFit> fit_by_newton(const Job& job, std::optional<Family> family) {
  const auto* expandable = job.model.target()->offers<Expandable>();
  const std::unique_ptr<Expansion> expansion =
      expandable == nullptr ? nullptr : expandable->expand(job.session.backend());
  if (!expansion) return {};
  const bool full_rank = family == Family::full_rank;
  const std::optional<int> most_steps = job.options.max_iterations;

  NewtonAscent full(job, *expansion, expansion->start(), full_rank ? most_steps : std::nullopt);
  const bool ended = full.run(step_correlated);
  NewtonFit fit{.correlated = {full.q.mean, root_of_gram(full.q.whitener)},
                .converged = ended && full.convergence.stop == Stop::converged};
  if (full_rank && ended)
    fit.optimum = Optimum{{fit.correlated.convert(Family::full_rank), {}}, full.convergence};
  if (family != Family::mean_field || !fit.converged) return fit;

  const Matrix& whitener = full.q.whitener;
  NewtonAscent own(
      job, *expansion,
      {.mean = full.q.mean, .sds = inverse_of(whitener).rowwise().norm().cwiseInverse()},
      most_steps);
  if (!own.run([&](const Spread& q, const Expected& e, double share) {
        return step_independent(q, e, whitener, share);
      }))
    return fit;
  fit.optimum = Optimum{
      {Approximation::mean_field(flatten(own.q.mean), flatten(own.q.sds)).distribution(), {}},
      own.convergence};
  if (own.error < job.options.target_error) {
    fit.elbo = kernels::allow_for_rounding(
        Estimate{.value = own.elbo, .standard_error = own.error, .reliable = true, .gradient = {}});
  }
  return fit;
}

}  // namespace cuelbo::detail
