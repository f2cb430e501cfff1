// Coordinate ascent: q is a product of factors, each with a closed-form best given the others.
#pragma once

#include <functional>
#include <memory>
#include <random>

#include "core/session.hpp"

namespace cuelbo::detail {

using Random = std::mt19937_64;

class Factors {
 public:
  virtual ~Factors() = default;

  /// Updates every factor once, and returns the ELBO, which cannot have fallen.
  virtual double sweep() = 0;
  /// Numbers that tell one mode from another, whatever the order of its labels.
  [[nodiscard]] virtual std::vector<double> landmarks() const { return {}; }
};

/// A sweep that gains less than this, in nats and as a share of the ELBO, is the last.
struct Tolerance {
  double nats = 0;
  double share = 0;

  [[nodiscard]] bool is_met(const std::vector<double>& trace) const;
};

struct Schedule {
  int starts = 1;
  Tolerance each;  ///< For every start. The fit has converged if the best one meets it.
  Tolerance best;  ///< For the best one, which then goes on.
};

/// Where another start ended.
struct Rival {
  double elbo = 0;
  std::vector<double> landmarks;
};

struct Ascent {
  std::unique_ptr<Factors> factors;
  std::vector<double> trace{};
  Stop stop = Stop::converged;
  std::vector<Rival> rivals{};

  [[nodiscard]] double elbo() const { return trace.back(); }
  template <class Own>
  [[nodiscard]] Own& as() const {
    return static_cast<Own&>(*factors);
  }

  /// Sweeps until the tolerance is met, or the trace is as long as the options allow.
  Stop climb(Session& session, Tolerance tolerance, const FitOptions& options);
  /// With this ELBO and trace, and no q.
  [[nodiscard]] Fit to_fit(const Model& model) const;
};

/// Keeps the best of several starts.
Ascent ascend(Session& session, const Schedule& schedule, const FitOptions& options,
              const std::function<std::unique_ptr<Factors>(int start, Random& random)>& make);

}  // namespace cuelbo::detail
