// One suite, run on every back end, instruction set and precision.
#pragma once

#include <memory>

#include "estimate/pipeline.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {

class Conformance : public OnPlatform {
 protected:
  detail::Session& session();
  Estimate run(const Model& model, const Approximation& q, const EstimateOptions& options);

  /// The error allowed in a sum whose terms' sizes add up to about `size`.
  static double tolerance(double size) { return (single() ? 2e-6 : 2e-13) * (1 + std::abs(size)); }

  /// Compares the value, error and gradient with plain loops, and the value without a gradient.
  void expect_plain(const Model& model, const LogJoint& log_joint, const Approximation& q,
                    EstimateOptions options);

 private:
  std::unique_ptr<detail::Session> session_;
};

}  // namespace cuelbo::test
