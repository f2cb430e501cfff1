#include "conformance/conformance.hpp"

#include <algorithm>

namespace cuelbo::test {

detail::Session& Conformance::session() {
  if (on_gpu()) return context().session();
  if (!session_) {
    session_ = std::make_unique<detail::Session>(
        detail::make_cpu_backend({.precision = GetParam().precision}, GetParam().pack_bytes));
  }
  return *session_;
}

Estimate Conformance::run(const Model& model, const Approximation& q,
                          const EstimateOptions& options) {
  return detail::run_vetted(session(), model, q.distribution(), {options});
}

void Conformance::expect_plain(const Model& model, const LogJoint& log_joint,
                               const Approximation& q, EstimateOptions options) {
  const Estimate truth = plain_estimate(log_joint, q, options);
  const Estimate ours = run(model, q, options);
  EXPECT_EQ(ours.samples, truth.samples);
  EXPECT_NEAR(ours.value, truth.value, tolerance(truth.value));
  if (std::isinf(truth.standard_error)) {
    EXPECT_EQ(ours.standard_error, truth.standard_error);
  } else {
    EXPECT_NEAR(ours.standard_error, truth.standard_error, tolerance(truth.value));
  }
  ASSERT_EQ(ours.gradient.size(), truth.gradient.size());
  const double largest =
      std::abs(std::ranges::max(truth.gradient, {}, [](double x) { return std::abs(x); }));
  // An error in a log weight is a relative error in an importance weight.
  const double size = options.bound.k > 1 ? largest * (1 + std::abs(truth.value) / 10)
                                          : largest + std::abs(truth.value);
  for (std::size_t i = 0; i < truth.gradient.size(); ++i) {
    ASSERT_NEAR(ours.gradient[i], truth.gradient[i], tolerance(size)) << "parameter " << i;
  }
  options.gradient = Gradient::none;
  EXPECT_NEAR(run(model, q, options).value, truth.value, tolerance(truth.value));
}

INSTANTIATE_TEST_SUITE_P(On, Conformance, testing::ValuesIn(platforms(true)), platform_name);

}  // namespace cuelbo::test
