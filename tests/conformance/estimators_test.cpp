// Each bound and gradient against its textbook coefficients, on the same draws.
#include "conformance/conformance.hpp"

namespace cuelbo::test {
namespace {

TEST_P(Conformance, EveryEstimatorHasItsTextbookCoefficients) {
  using enum Gradient;
  const PlainRegression plain = random_regression({Likelihood::student}, 5, 2);
  const Model model = plain.model();
  for (const std::int64_t k : {2, 19}) {
    const std::pair<Bound, std::vector<Gradient>> cases[] = {
        {{Bound::Kind::elbo, k}, {stl, score, rloo}},
        {Bound::importance_weighted(k), {dreg, score, vimco}},
        {Bound::ciwae(k, 0.3), {reparam, dreg, score, vimco}},
        {Bound::renyi(k, 0.4), {reparam, dreg, score, vimco}},
        {Bound::renyi(k, 2), {reparam, dreg}},
        {Bound::jackknife(k), {reparam, score}},
        {Bound::thermodynamic(k, 3), {reparam, score}}};
    const Approximation q =
        random_approximation(k == 2 ? Family::mean_field : Family::full_rank, model.dim(), 0.7);
    for (const auto& [bound, gradients] : cases) {
      for (const Gradient gradient : gradients) {
        SCOPED_TRACE(testing::Message() << name(bound.kind) << " " << name(gradient) << " " << k);
        expect_plain(model, plain, q, {bound, gradient, 7 * k});
      }
    }
  }
}

TEST_P(Conformance, LeavingOutADominantDrawKeepsTheRestsDigits) {
  // Log weights are tens of nats apart.
  const GaussianTarget target{{0}, {0.02}};
  const Approximation q = Approximation::mean_field(1);
  for (const auto& [bound, gradient] :
       {std::pair(Bound::jackknife(3), Gradient::reparam),
        std::pair(Bound::importance_weighted(3), Gradient::vimco)}) {
    expect_plain(make_gaussian_target(target), plain_gaussian(target), q, {bound, gradient, 90});
  }
}

}  // namespace
}  // namespace cuelbo::test
