#pragma once

#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// A log density at a batch of points, which are columns. It is minus infinity where it has no
/// value.
struct Evaluated {
  Vector values;
  Matrix slopes{};  ///< If they were asked for.
};
using BatchFunction = std::function<Evaluated(const Matrix& points, bool slopes)>;

/// Gives a function its slopes by central differences, with a step for each coordinate.
BatchFunction with_differences(std::function<Vector(const Matrix&)> function, Vector steps);

/// A model's log density at points that the host chooses. It works in double, because its slopes
/// are differenced.
class LogDensity {
 public:
  LogDensity(Session& session, const Located& located);

  [[nodiscard]] Index dim() const { return centre_.size(); }
  /// Of one point with its slope, as in Density::cost, counting the trip to the back end.
  [[nodiscard]] double cost() const;

  /// A model with no gradient gets its slopes by differences.
  Evaluated operator()(const Matrix& points, bool slopes);
  /// With NaN and plus infinity left as they are.
  Vector with_faults(const Matrix& points) { return evaluate(points, false).values; }
  /// For a model that is a prior times a likelihood.
  Vector log_prior(const Matrix& points);

 private:
  Evaluated evaluate(const Matrix& points, bool slopes, bool prior_alone = false);

  Session& session_;
  Model model_;
  Vector centre_;
  Vector sds_;
  std::unique_ptr<Session> own_;  ///< With working memory that no other work resets.
  std::unique_ptr<Evaluator> evaluator_;
};

/// Throws OutOfBudget unless the session's limits allow this many more evaluations.
void require_budget(const Session& session, Index evaluations);

}  // namespace cuelbo::detail
