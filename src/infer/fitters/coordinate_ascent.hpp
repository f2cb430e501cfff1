// Coordinate ascent: q is a product of factors, each with a closed-form best given the others.
#pragma once

#include "infer/common/slots.hpp"

namespace cuelbo::detail {

class Factors {
 public:
  virtual ~Factors() = default;

  /// Updates every factor once, and returns the ELBO, which cannot have fallen.
  virtual double update() = 0;
};

/// An update that gains less than this, in nats and as a share of the ELBO, is the last.
struct Tolerance {
  double nats = 0;
  double share = 0;
};

struct Schedule {
  int starts = 1;
  Tolerance each;  ///< For every start. The fit has converged if the best one meets it.
  Tolerance best;  ///< For the best one, which then goes on.
};

struct Ascent {
  std::unique_ptr<Factors> factors;
  Convergence convergence{};

  [[nodiscard]] double elbo() const { return convergence.trace.back(); }
  template <class Own>
  [[nodiscard]] Own& as() const {
    return static_cast<Own&>(*factors);
  }

  /// Whether the tolerance is met, or the trace is as long as the options allow.
  [[nodiscard]] std::optional<Stop> reason_to_stop(const Job& job, Tolerance tolerance) const;
  /// Counts an update of the factors that gave this ELBO.
  void record(const Job& job, double updated);
  /// Updates until there is a reason to stop.
  Stop climb(const Job& job, Tolerance tolerance);
};

/// Keeps the best of several starts.
Ascent ascend(const Job& job, const Schedule& schedule,
              const std::function<std::unique_ptr<Factors>(int start, Random& random)>& make);

/// A q made of factors.
class FactorisedQ : public LatentQ {
 public:
  /// Names the starts to ascend from, keeps the factors that win, and returns their ascent.
  virtual Convergence search() = 0;
  /// Those of the other candidates, such as a mixture's at each k.
  [[nodiscard]] virtual std::vector<Figure> other_bounds() const { return {}; }
};

/// What a target offers if each factor of its q has a closed-form update.
class Conjugate {
 public:
  virtual ~Conjugate() = default;
  /// The job must outlive the q.
  [[nodiscard]] virtual std::unique_ptr<FactorisedQ> factorise(const Job& job) const = 0;
};

}  // namespace cuelbo::detail
