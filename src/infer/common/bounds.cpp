#include "infer/common/bounds.hpp"

#include <fmt/format.h>

#include <bit>

#include "estimate/importance.hpp"
#include "estimate/pipeline.hpp"

namespace cuelbo::detail {
namespace {

/// Whether a quick look is enough.
bool is_settled(const Estimate& e, const Budget& budget) {
  return e.reliable && e.standard_error <= budget.target_error;
}

}  // namespace

/// Sobol draws, because a mean-field q's log weights can have an sd of tens of nats, mostly in
/// quadratic terms that they integrate almost exactly.
Estimate report_elbo(const Job& job, const Distribution& q, const Budget& budget) {
  Request request{{.gradient = Gradient::none,
                   .seed = job.options.seed,
                   .sampling = q.noise_rows() > kSobolDimensions ? Sampling::iid : Sampling::rqmc}};
  Index wanted = budget.quick(2048);
  for (int round = 0;; ++round) {
    request.options.samples = static_cast<Index>(std::bit_floor(to_size(wanted)));
    request.stream = stream_for(Purpose::elbo, round);
    Estimate elbo = run_vetted(job.session, job.model, q, request);
    if (!std::isfinite(elbo.value)) return elbo;
    wanted = 2 * budget.next(elbo.samples, elbo.standard_error) - 1;
    if (!is_settled(elbo, budget)) wanted = std::max(wanted, budget.quick(8192));
    wanted = std::min(wanted, budget.most);
    if (wanted < 2 * elbo.samples) return elbo;
  }
}

Estimate report_bound(const Job& job, const Distribution& q, const Bound& bound, Purpose purpose,
                      const Budget& budget) {
  const auto run = [&](Index draws, int round) {
    return run_vetted(
        job.session, job.model, q,
        {{bound, Gradient::none, draws, job.options.seed}, stream_for(purpose, round)});
  };
  const Index draws = std::max(budget.first / 2, kLeastGroups * bound.k);
  if (const Index few = std::max<Index>(4096, kLeastGroups * bound.k); 3 * few <= draws) {
    if (Estimate quick = run(few, 1); is_settled(quick, budget)) return quick;
  }
  return run(draws, 0);
}

Estimate report_iw_bound(const Job& job, const Distribution& q, const Budget& budget) {
  return report_bound(job, q, Bound::importance_weighted(job.options.k), Purpose::iw_bound, budget);
}

Bounds report_bounds(const Job& job, const Distribution& q, const std::optional<Estimate>& elbo) {
  const Budget budget = Budget(job.model, job.options).within(job.session, 0.1);
  job.session.begin("estimating bounds");
  Bounds bounds{.elbo = elbo ? *elbo : report_elbo(job, q, budget),
                .iw_bound = report_iw_bound(job, q, budget),
                .k = job.options.k};
  if (job.options.bound.kind != Bound::Kind::elbo)
    bounds.objective = report_bound(job, q, job.options.bound, Purpose::objective, budget);
  return bounds;
}

void draw_more(Session& session, DrawsOfQ& draws, Index count) {
  constexpr Index kMostAtOnce = 4096;
  for (; count > 0; count -= kMostAtOnce) {
    for (const double log_weight : draws.draw(std::min(count, kMostAtOnce))) {
      require_finite(log_weight, "a log weight");
      draws.log_weights.push_back(log_weight);
    }
    session.advance(std::min(count, kMostAtOnce));
  }
}

Index first_round(const DrawsOfQ& draws, const FitOptions& options) {
  return std::max(Budget(draws.cost, options).first, kLeastGroups * options.k);
}

void report_bounds(const Job& job, DrawsOfQ& draws, Bounds& bounds) {
  draw_more(job.session, draws, first_round(draws, job.options) - size_of(draws.log_weights));
  const Estimate mean = bound_of_weights(draws.log_weights, 1);
  if (draws.bound == nullptr) {
    bounds.elbo = mean;
  } else {
    bounds.others.push_back({draws.bound, mean.value, mean.standard_error});
  }
  bounds.k = job.options.k;
  bounds.iw_bound = bound_of_weights(draws.log_weights, bounds.k);
}

void require_finite(double value, std::string_view figure) {
  if (std::isfinite(value)) return;
  throw Error(fmt::format(
      "{} is not finite; rescale data that are huge or tiny, or choose milder priors", figure));
}

void Bounds::set_elbo(const Estimate& value) {
  require_finite(value.value, "the ELBO");
  elbo = iw_bound = value;
  k = 1;
}

}  // namespace cuelbo::detail
