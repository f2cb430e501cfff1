// A Gaussian process's hyperparameters: which are given, and the priors of the rest.
#pragma once

#include "formula/prior.hpp"
#include "models/gp/process.hpp"

namespace cuelbo::detail {

/// One that is integrated. Its coordinate is that of its prior's density.
struct FreeHyperparameter {
  Index place = 0;  ///< Among the lengthscales, the signal's sd and the extras.
  std::string name;
  Prior prior;
  double unit = 1;  ///< In the data's own units, of a value that the process takes as 1.
};

struct HyperSpace {
  /// The lengthscales, the signal's sd and the extras, as the process takes them. Those that
  /// are free are guesses from the data's scale.
  Vector values;
  std::vector<FreeHyperparameter> free;

  [[nodiscard]] Index inputs() const { return values.size() - 1 - kernels::kMostExtras; }
  [[nodiscard]] Index dim() const { return size_of(free); }

  /// The free ones, in the data's own units.
  [[nodiscard]] Vector constrain(const Vector& z) const {
    return Vector::NullaryExpr(
        dim(), [&](Index i) { return free[to_size(i)].prior.support.constrain(z[i]); });
  }
  /// The coordinates of a vector like `values`. A value that its prior rules out takes that prior's
  /// mode.
  [[nodiscard]] Vector unconstrain(const Vector& all) const {
    return Vector::NullaryExpr(dim(), [&](Index i) {
      const FreeHyperparameter& own = free[to_size(i)];
      const double z = own.prior.support.unconstrain(all[own.place] * own.unit);
      return std::isfinite(z) ? z : own.prior.mode();
    });
  }
  [[nodiscard]] Hyperparameters at(const Vector& z) const { return with(constrain(z)); }

  /// With the free ones at these values, in the data's own units.
  [[nodiscard]] Hyperparameters with(const Vector& constrained) const {
    Vector all = values;
    for (Index i = 0; const FreeHyperparameter& own : free)
      all[own.place] = constrained[i++] / own.unit;
    Hyperparameters h{.lengths = all.head(inputs()), .signal_sd = all[inputs()]};
    std::copy_n(&all[inputs() + 1], kernels::kMostExtras, h.extras.items);
    return h;
  }
  [[nodiscard]] double log_prior(const Vector& z) const {
    double total = 0;
    for (Index i = 0; const FreeHyperparameter& own : free)
      total += own.prior.density.at(z[i++]).value;
    return total;
  }
};

}  // namespace cuelbo::detail
