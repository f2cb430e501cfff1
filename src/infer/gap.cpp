#include "cuelbo/gap.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cuelbo/error.hpp"
#include "estimate/pipeline.hpp"

namespace cuelbo {
namespace {

template <class A, class B>
Difference subtract(const A& a, const B& b) {
  return {a.value - b.value, std::hypot(a.standard_error, b.standard_error)};
}

/// The families that can express more than this one, simplest first.
std::vector<Family> richer_than(Family family, std::size_t dim) {
  std::vector<Family> richer;
  const bool independent = family == Family::mean_field || family == Family::softplus;
  if (independent && dim > 3) richer.push_back(Family::low_rank);
  if (independent || family == Family::low_rank) richer.push_back(Family::full_rank);
  for (const Family other : {Family::student, Family::mixture, Family::flow}) {
    const bool fits = std::cmp_less_equal(dim, detail::traits_of(other).most_dim);
    if (other != family && fits) richer.push_back(other);
  }
  return richer;
}

}  // namespace

Gap explain_gap(Context& context, const Model& model, const Fit& fit, std::uint64_t seed) {
  detail::require_same_dim(model, fit.q);
  if (fit.q.distribution().is_discrete())
    throw InputError("a discrete q has no richer family to try");
  if (!std::isfinite(fit.elbo.value)) {
    throw InputError("the fit's ELBO is minus infinity, so its gap cannot be split");
  }
  // Its own seed, so that the refit's error is independent of the fit's.
  FitOptions options{.family = fit.q.family(), .seed = ~seed, .family_size = fit.q.size()};
  const Fit best = cuelbo::fit(context, model, options);
  if (!std::isfinite(best.elbo.value)) {
    throw InputError("the family's best ELBO is minus infinity, so the gap cannot be split");
  }
  Evidence evidence = best.log_evidence;

  Gap gap;
  options.family_size = 0;
  for (const Family family : richer_than(fit.q.family(), model.dim())) {
    options.family = family;
    --options.seed;
    const Fit other = cuelbo::fit(context, model, options);
    gap.richer.push_back({family, subtract(other.elbo, best.elbo)});
    // A richer family may find mass that the first one's proposal missed.
    const Difference found = subtract(other.log_evidence, evidence);
    if (other.log_evidence.reliable &&
        (!evidence.reliable || found.value > 4 * found.standard_error)) {
      evidence = other.log_evidence;
    }
  }
  gap.total = subtract(evidence, fit.elbo);
  gap.optimiser = subtract(best.elbo, fit.elbo);
  gap.family = subtract(evidence, best.elbo);
  gap.reliable = evidence.reliable;

  double most = 0;
  for (const RicherFamily& r : gap.richer) most = std::max(most, r.gain.value);
  const auto enough = std::ranges::find_if(gap.richer, [&](const RicherFamily& r) {
    return r.gain.value >= std::max({0.9 * most, 0.01, 2 * r.gain.standard_error});
  });
  if (enough != gap.richer.end()) gap.advice = enough->family;
  return gap;
}

}  // namespace cuelbo
