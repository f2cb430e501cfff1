// A regression's means under a normal, and designs that keep their factors as codes.
#include <Eigen/LU>
#include <numbers>

#include "conformance/conformance.hpp"
#include "models/regression/expected.hpp"
#include "support/specs.hpp"

namespace cuelbo::test {
namespace {

using detail::Expected;
using detail::Matrix;
using detail::Spread;
using detail::Vector;

Expected expect_on(detail::Backend& backend, const Model& model, const Spread& q) {
  return detail::expand_regression(*detail::regression_of(model), backend)->expect(q, 15);
}

/// By the trapezoid rule over the noise, and Stein's lemma for the curvature.
Expected plain_means(const LogJoint& log_joint, const Vector& mean, const Matrix& whitener) {
  constexpr int kHalf = 7;
  constexpr double kStep = 0.9;
  const Eigen::Index dim = mean.size();
  Expected sums{.gradient = Vector::Zero(dim), .curvature = Matrix::Zero(dim, dim)};
  for (int point = 0; point < std::pow(2 * kHalf + 1, dim); ++point) {
    Vector noise(dim);
    for (int rest = point; double& own : noise) {
      own = kStep * (rest % (2 * kHalf + 1) - kHalf);
      rest /= 2 * kHalf + 1;
    }
    const double weight =
        std::exp(-noise.squaredNorm() / 2) * std::pow(kStep / sqrt(2 * std::numbers::pi), dim);
    const Density d = log_joint(detail::flatten(mean + whitener.transpose() * noise));
    sums.value += weight * d.value;
    sums.gradient += weight * detail::as_vector(d.gradient);
    sums.curvature -= weight * detail::as_vector(d.gradient) * noise.transpose();
  }
  sums.curvature *= whitener.inverse().transpose();
  return sums;
}

void expect_same_means(const Expected& ours, const Expected& truth, double tolerance) {
  const Matrix miss = (ours.curvature - truth.curvature).triangularView<Eigen::Lower>();
  EXPECT_NEAR(ours.value, truth.value, tolerance * std::abs(truth.value));
  EXPECT_LT((ours.gradient - truth.gradient).norm(), tolerance * truth.gradient.norm());
  EXPECT_LT(miss.norm(), tolerance * truth.curvature.norm());
}

Matrix small_whitener(Eigen::Index dim) {
  return Matrix::NullaryExpr(dim, dim, [dim](Eigen::Index i, Eigen::Index j) {
    const double own = i == j ? 0.15 : i > j ? 0.06 * std::cos(3 * i + j) : 0;
    return own / std::sqrt(dim);
  });
}

TEST_P(Conformance, ARegressionsMeansUnderANormalMatchQuadrature) {
  if (single()) GTEST_SKIP() << "they are in double either way";
  for (const Variant& variant : kVariants) {
    SCOPED_TRACE(&variant - kVariants.data());
    const PlainRegression plain = random_regression(variant, 19, 2);
    const Model model = plain.model();
    const auto dim = static_cast<Eigen::Index>(model.dim());
    const Vector mean = Vector::LinSpaced(dim, -0.3, 0.4);
    const Matrix whitener = small_whitener(dim);
    detail::Backend& backend = session().backend();

    Expected truth = plain_means(plain, mean, whitener);
    expect_same_means(expect_on(backend, model, {mean, whitener}), truth, 1e-6);
    truth.gradient = whitener * truth.gradient;
    truth.curvature = whitener * truth.curvature * whitener.transpose();
    expect_same_means(expect_on(backend, model, {mean, whitener, {}, true}), truth, 1e-6);

    const Vector sds = whitener.diagonal();
    truth = plain_means(plain, mean, sds.asDiagonal());
    truth.curvature = truth.curvature.diagonal().eval();
    expect_same_means(expect_on(backend, model, {.mean = mean, .sds = sds}), truth, 1e-6);
  }
}

TEST_P(Conformance, CodesGiveWhatTheirColumnsDo) {
  const PlainRegression plain = random_regression({Likelihood::negbin}, 150, 1);
  std::vector<std::string> levels;
  levels.reserve(plain.y.size());
  for (std::size_t i = 0; i < plain.y.size(); ++i)
    levels.push_back("level " + std::to_string(i % 67));
  const Table table =
      Table().add_numbers("x", plain.x).add_numbers("y", plain.y).add_text("g", levels);
  for (const std::string call : {"negbin(y ~ x + g)", "poisson(y ~ 0 + g:x, standardize=false)"}) {
    SCOPED_TRACE(call);
    const Model coded = make_model(table, call);
    const Model dense =
        detail::make_regression_model(detail::specify_regressions(table, {call}, {})[0]);
    ASSERT_FALSE(detail::regression_of(coded)->coded.empty());
    ASSERT_TRUE(detail::regression_of(dense)->coded.empty());

    const Approximation q = random_approximation(Family::mean_field, dense.dim());
    const EstimateOptions options{.gradient = Gradient::reparam, .samples = 38};
    Context cpu({Device::cpu});
    const Estimate truth = estimate(cpu, dense, q, options);
    const Estimate ours = run(coded, q, options);
    EXPECT_NEAR(ours.value, truth.value, tolerance(truth.value));
    EXPECT_LT((detail::as_vector(ours.gradient) - detail::as_vector(truth.gradient))
                  .lpNorm<Eigen::Infinity>(),
              tolerance(truth.value));
    if (single()) continue;

    const Matrix whitener = small_whitener(static_cast<Eigen::Index>(dense.dim()));
    const Vector mean = detail::as_vector(q.mean());
    for (const Spread& spread :
         {Spread{mean, whitener}, Spread{.mean = mean, .sds = whitener.diagonal()}}) {
      expect_same_means(expect_on(session().backend(), coded, spread),
                        expect_on(*detail::make_host_backend(), dense, spread), 1e-9);
    }
  }
}

}  // namespace
}  // namespace cuelbo::test
