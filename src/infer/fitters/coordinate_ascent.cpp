#include "infer/fitters/coordinate_ascent.hpp"

#include <cmath>

#include "infer/common/bounds.hpp"
#include "infer/fitters/fitters.hpp"

namespace cuelbo::detail {
namespace {

bool has_settled(const std::vector<double>& trace, Tolerance tolerance) {
  return trace.size() > 1 && trace.back() - trace[trace.size() - 2] <
                                 tolerance.nats + tolerance.share * std::abs(trace.back());
}

Fitted fit_conjugate(const Job& job) {
  std::shared_ptr<FactorisedQ> q = job.model.target()->offers<Conjugate>()->factorise(job);
  Fitted fitted;
  fitted.convergence = q->search();
  fitted.bounds.set_elbo(exactly(fitted.convergence.trace.back()));
  fitted.bounds.others = q->other_bounds();
  fitted.latents = std::move(q);
  return fitted;
}

}  // namespace

std::optional<Stop> Ascent::reason_to_stop(const Job& job, Tolerance tolerance) const {
  constexpr int kDefaultUpdates = 2000;
  if (has_settled(convergence.trace, tolerance)) return Stop::converged;
  if (size_of(convergence.trace) > job.options.max_iterations.value_or(kDefaultUpdates))
    return Stop::iteration_limit;
  return {};
}

void Ascent::record(const Job& job, double updated) {
  convergence.iterations = static_cast<int>(convergence.trace.size());
  convergence.trace.push_back(updated);
  require_finite(updated, "the ELBO");
  job.session.advance(1);
}

Stop Ascent::climb(const Job& job, Tolerance tolerance) {
  for (;; record(job, factors->update())) {
    if (const std::optional<Stop> stop = reason_to_stop(job, tolerance)) return *stop;
  }
}

Ascent ascend(const Job& job, const Schedule& schedule,
              const std::function<std::unique_ptr<Factors>(int, Random&)>& make) {
  Ascent best;
  for (int start = 0; start < schedule.starts; ++start) {
    Random random(job.options.seed, Purpose::start, start);
    Ascent own{make(start, random)};
    own.convergence.stop = own.climb(job, schedule.each);
    if (start == 0 || own.elbo() > best.elbo()) best = std::move(own);
  }
  best.climb(job, schedule.best);
  return best;
}

constexpr Fitter kCoordinateAscent{
    .applies = target_offers<Conjugate>,
    .check = [](const Model& model, const FitOptions& options) { take_options(model, options); },
    .fit = fit_conjugate};

}  // namespace cuelbo::detail
