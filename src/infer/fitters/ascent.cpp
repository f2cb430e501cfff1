#include "infer/fitters/ascent.hpp"

#include <cmath>

#include "infer/report.hpp"

namespace cuelbo::detail {

bool Tolerance::is_met(const std::vector<double>& trace) const {
  return trace.size() > 1 &&
         trace.back() - trace[trace.size() - 2] < nats + share * std::abs(trace.back());
}

Stop Ascent::climb(Session& session, Tolerance tolerance, const FitOptions& options) {
  constexpr int kDefaultSweeps = 2000;
  while (!tolerance.is_met(trace)) {
    if (size_of(trace) > options.max_iterations.value_or(kDefaultSweeps))
      return Stop::iteration_limit;
    trace.push_back(factors->sweep());
    if (!std::isfinite(elbo()))
      throw Error(
          "the ELBO is not finite; rescale data that are huge or tiny, or choose milder priors");
    session.advance(1);
  }
  return Stop::converged;
}

Fit Ascent::to_fit(const Model& model) const {
  Fit fit{model.info(), no_approximation(), stop, static_cast<int>(trace.size()) - 1, trace};
  set_elbo(fit, exactly(elbo()));
  return fit;
}

Ascent ascend(Session& session, const Schedule& schedule, const FitOptions& options,
              const std::function<std::unique_ptr<Factors>(int, Random&)>& make) {
  Random random(options.seed);
  Ascent best;
  std::vector<Rival> rivals;
  for (int start = 0; start < schedule.starts; ++start) {
    Ascent own{make(start, random)};
    own.stop = own.climb(session, schedule.each, options);
    if (start == 0 || own.elbo() > best.elbo()) std::swap(own, best);
    if (start > 0) rivals.push_back({own.elbo(), own.factors->landmarks()});
  }
  best.climb(session, schedule.best, options);
  best.rivals = std::move(rivals);
  return best;
}

}  // namespace cuelbo::detail
