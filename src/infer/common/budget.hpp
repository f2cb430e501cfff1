#pragma once

#include <algorithm>
#include <cmath>

#include "base/limits.hpp"
#include "core/session.hpp"
#include "cuelbo/fit.hpp"

namespace cuelbo::detail {

/// Weights are nearly equal if their effective size is this share of their number.
inline constexpr double kNearlyEqual = 0.9;

inline bool are_nearly_equal(const Evidence& evidence) {
  return evidence.ess >= kNearlyEqual * static_cast<double>(evidence.samples);
}

/// Whether a model has too many unknowns for a matrix of them. A regression's own start makes one
/// affordable for longer.
inline bool is_vast(const Model& model) {
  return model.dim() > (model.target()->abilities().by_user ? 512 : kMaxFittedUnknowns);
}

/// How many times the usual work a tighter target is worth.
inline double strictness(const FitOptions& options) {
  return std::clamp(std::pow(FitOptions().target_error / options.target_error, 2), 1.0, 64.0);
}

/// In multiply-adds, for one of the later evidence methods. It is several seconds on two cores.
inline double work_allowed(const FitOptions& options) { return 6e10 * strictness(options); }

/// Of one evaluation, for those methods. A callback's cost is unknown, and the one that it states
/// would leave them too few evaluations to succeed. They take it for cheap, and keep to a time.
inline double work_of(const Model& model) {
  const Abilities able = model.target()->abilities();
  if (able.by_user && able.calls_back) return 3000 + 100 * static_cast<double>(model.dim());
  return density_of(model).cost();
}

/// How many draws a fit may spend on each figure that it reports. It follows the model's cost
/// rather than the clock, so that results repeat.
struct Budget {
  Index first;  ///< Made unless a quick look shows that the weights are nearly equal.
  Index most;
  double target_error;
  /// If given, the draws of an unreliable evidence double up to this, and stop if that is hopeless.
  std::optional<Index> most_in_doubt{};

  Budget(const Model& model, const FitOptions& options)
      : Budget(density_of(model).cost() + static_cast<double>(model.dim() * (model.dim() + 100)),
               options) {
    // A user's model can be any shape. Where it needs more draws than this, another method is
    // better.
    if (model.target()->abilities().by_user && !options.max_samples)
      most =
          std::min(most, std::max(first, static_cast<Index>(0x1p22 * strictness(options) /
                                                            static_cast<double>(model.dim() + 6))));
    if (!is_vast(model)) return;
    // Sums over so many unknowns are nearly normal, and no budget would meet the target.
    first = quick(static_cast<Index>(std::clamp(
        1e9 / (work_of(model) + 100 * static_cast<double>(model.dim())), 256.0, 4096.0)));
    most = options.max_samples.value_or(first);
  }

  /// `cost` is as in Density, for one draw.
  Budget(double cost, const FitOptions& options) : target_error(options.target_error) {
    most =
        options.max_samples.value_or(static_cast<Index>(std::clamp(2e11 / cost, 0x1p14, 0x1p22)));
    first = std::min(static_cast<Index>(std::clamp(5e8 / cost, 0x1p12, 0x1p15)), most);
  }

  /// Cuts it to a share of what the session's limits leave, but not below what any figure needs.
  [[nodiscard]] Budget within(const Session& session, double share) const {
    Budget own = *this;
    own.most = std::min(
        most, std::max<Index>(static_cast<Index>(share * static_cast<double>(session.affordable())),
                              256));
    own.first = std::min(first, own.most);
    if (most_in_doubt) own.most_in_doubt = std::min(*most_in_doubt, own.most);
    return own;
  }

  [[nodiscard]] Index quick(Index draws) const { return std::min(first, draws); }

  /// The total to draw next, after `made` draws gave this error; `made` itself if that will do.
  [[nodiscard]] Index next(Index made, double error) const {
    return next(made, error, target_error);
  }

  /// The same for an evidence. A heavy tail shows only in many draws, so a target that is looser
  /// than the default counts only for weights that plainly have none. Any others get the very
  /// draws, and so the verdict, that the default would give them.
  [[nodiscard]] Index next(const Evidence& evidence) const {
    constexpr double kEven = 0.5;
    constexpr double kLightTail = 0.3;
    if (!evidence.reliable && most_in_doubt) {
      const bool promising = evidence.ess > 0.002 * static_cast<double>(evidence.samples) + 10;
      return promising ? std::min(2 * evidence.samples, *most_in_doubt) : evidence.samples;
    }
    const double efficiency = evidence.ess / static_cast<double>(evidence.samples);
    const bool plain = evidence.reliable && efficiency >= kEven &&
                       (efficiency >= kNearlyEqual || evidence.pareto_k.value_or(0) < kLightTail);
    return next(evidence.samples, evidence.standard_error,
                plain ? target_error : std::min(target_error, FitOptions().target_error));
  }

 private:
  [[nodiscard]] Index next(Index made, double error, double target) const {
    if (error <= target) return made;
    const double growth = std::clamp(1.2 * std::pow(error / target, 2), 1.5, 8.0);
    return std::min(static_cast<Index>(growth * static_cast<double>(made)), most);
  }
};

}  // namespace cuelbo::detail
