// LBFGS++ calls its objective, one point at a time. Here many climbs must share each call, so a
// climb is a state that takes one evaluation and names the next.
#include "infer/evidence/climb.hpp"

#include <deque>

namespace cuelbo::detail {
namespace {

class Climber {
 public:
  enum class State { climbing, arrived, lost };

  explicit Climber(Vector start) : trial_(std::move(start)) {}

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] const Vector& trial() const { return trial_; }
  [[nodiscard]] const Peak& best() const { return best_; }

  /// Takes the function at the trial point.
  void take(double value, const Vector& slope, double tolerance) {
    constexpr double kArmijo = 1e-4;
    const bool usable = std::isfinite(value) && slope.allFinite();
    if (slope_.size() == 0) {
      if (!usable) {
        state_ = State::lost;
        return;
      }
      unit_ = std::min(1.0, std::max(1.0, 0.1 * trial_.norm()) / slope.norm());
    } else if (!usable || value < best_.height + kArmijo * slope_.dot(trial_ - best_.place)) {
      const double length = (trial_ - best_.place).norm();
      if (!(length > 1e-3 * tolerance) || std::isinf(length))
        give_up_direction();
      else
        trial_ = best_.place + 0.25 * (trial_ - best_.place);
      return;
    } else {
      remember(trial_ - best_.place, slope_ - slope);
    }
    best_ = {.place = trial_, .height = value};
    slope_ = slope;
    trial_ += direction();
    // A small gain is no sign of arrival: it is what a climb along a curved ridge makes.
    if (slope.norm() < tolerance) arrive();
  }

 private:
  struct Secant {
    Vector step;
    Vector fall;  ///< Of the slope.
    double curvature;
  };

  /// A climb into a funnel's neck would go on for ever, but rounding stops it where it is very
  /// steep or narrow. That is no peak.
  void arrive() {
    constexpr double kSteepest = 300;
    constexpr double kSharpest = 1e10;
    state_ = slope_.norm() < kSteepest && curvature_ < kSharpest ? State::arrived : State::lost;
  }

  /// Stale secants can spoil a direction, so the slope itself is tried next. If no step along that
  /// is short enough either, this is a kink or a wall.
  void give_up_direction() {
    if (secants_.empty()) arrive();
    secants_.clear();
    unit_ = 0.01 / slope_.norm();
    trial_ = best_.place + direction();
  }

  void remember(Vector step, Vector fall) {
    constexpr std::size_t kMemory = 8;
    const double curvature = step.dot(fall);
    if (!(curvature > 1e-10 * step.norm() * fall.norm())) {
      unit_ = 4 * step.norm() / slope_.norm();
      secants_.clear();
      return;
    }
    unit_ = curvature / fall.squaredNorm();
    curvature_ = std::max(curvature_ / 100, 1 / unit_);
    if (secants_.size() == kMemory) secants_.pop_back();
    secants_.push_front({std::move(step), std::move(fall), curvature});
  }

  /// Nocedal's two loops.
  [[nodiscard]] Vector direction() const {
    Vector step = slope_;
    std::vector<double> shares;
    for (const Secant& secant : secants_)
      step -= shares.emplace_back(secant.step.dot(step) / secant.curvature) * secant.fall;
    step *= unit_;
    for (std::size_t i = secants_.size(); i-- > 0;)
      step += (shares[i] - secants_[i].fall.dot(step) / secants_[i].curvature) * secants_[i].step;
    return step;
  }

  State state_ = State::climbing;
  Vector trial_;
  Peak best_{.place = {}, .height = -kernels::kInfinity};
  Vector slope_;                ///< At the best point.
  std::deque<Secant> secants_;  ///< The newest first.
  double curvature_ = 0;        ///< About the highest of the last few steps.
  double unit_ = 1;             ///< The inverse Hessian, before the secants correct it.
};

}  // namespace

std::vector<Peak> climb_together(const BatchFunction& function, const Matrix& starts,
                                 const ClimbLimits& limits) {
  std::vector<Climber> climbers;
  for (const auto& start : starts.colwise()) climbers.emplace_back(start);
  std::vector<Peak> peaks;
  for (int step = 0; step < limits.steps && !climbers.empty(); ++step) {
    Matrix points(starts.rows(), size_of(climbers));
    for (Index i = 0; const Climber& own : climbers) points.col(i++) = own.trial();
    const Evaluated at = function(points, true);
    for (Index i = 0; Climber& own : climbers) {
      own.take(at.values[i], at.slopes.col(i), limits.tolerance);
      if (own.state() == Climber::State::arrived) peaks.push_back(own.best());
      ++i;
    }
    std::erase_if(climbers, [&](const Climber& own) {
      return own.state() != Climber::State::climbing || own.best().place.norm() < limits.home;
    });
  }
  return peaks;
}

}  // namespace cuelbo::detail
