// The one path of every fit: choose a fitter, climb the ladder of evidence methods, and conclude.
#include "infer/fit.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "core/dispatcher.hpp"
#include "cuelbo/error.hpp"
#include "infer/common/bounds.hpp"
#include "infer/conclude.hpp"
#include "infer/fitters/fitters.hpp"
#include "infer/ladder.hpp"
#include "infer/leave_one_out.hpp"
#include "infer/prior_conflict.hpp"
#include "infer/summary.hpp"

namespace cuelbo {
namespace detail {
namespace {

/// The first that applies is used.
constexpr std::array kFitters{&kCoordinateAscent, &kVariationalEm, &kLaplace,
                              &kScoredLaplace,    &kTraining,      &kDiscrete,
                              &kReparameterised};

const Fitter& checked_fitter(const Model& model, const FitOptions& options) {
  check_options(options);
  if (options.loo) pointwise_of(model, "loo");
  for (const Fitter* fitter : kFitters) {
    if (!fitter->applies(model, options)) continue;
    fitter->check(model, options);
    return *fitter;
  }
  throw std::logic_error(model.info().call + " offers nothing that a fitter takes");
}

Integral integrate(const Job& job, Fitted& fitted) {
  const Backend::Range range(job.session.backend(), "cuelbo evidence");
  Integral integral = climb_ladder(job, fitted);
  if (fitted.draws) report_bounds(job, *fitted.draws, fitted.bounds);
  if (fitted.latents && !integral.posterior.has_draws())
    integral.posterior = fitted.latents->posterior();
  return integral;
}

/// Sets a session's limits while it lives.
class Limits {
 public:
  explicit Limits(const Job& job) : session_(job.session) {
    // Nothing else bounds the work on a callback, whose cost is unknown. The time that it takes
    // through a relay depends on the rest of its batch, so there its evaluations are counted.
    constexpr double kCallbackSeconds = 600;
    constexpr Index kRelayedEvaluations = 1 << 23;
    const Abilities able = job.model.target()->abilities();
    const FitOptions& given = job.options;
    if (given.max_seconds || given.max_evaluations || !able.by_user || !able.calls_back) {
      session_.limit(given.max_evaluations, given.max_seconds);
    } else if (session_.backend().relay() != nullptr) {
      session_.limit(kRelayedEvaluations, {});
    } else {
      session_.limit({}, kCallbackSeconds);
    }
  }
  Limits(const Limits&) = delete;
  Limits& operator=(const Limits&) = delete;
  ~Limits() { session_.limit({}, {}); }

 private:
  Session& session_;
};

Fit infer(const Job& given) {
  const Fitter& fitter = checked_fitter(given.model, given.options);
  const Backend::Range range(given.session.backend(), "cuelbo fit");
  const Limits limits(given);
  given.session.begin("optimising");
  const std::optional<Model> condensed =
      given.options.batch_rows > 0 ? std::nullopt
                                   : given.model.target()->condensed(given.session.backend());
  const Job job{given.session, condensed ? *condensed : given.model, given.options, given.tunes,
                given.is_shown};
  Fitted fitted = fitter.fit(job);
  if (fitted.latents) fitted.draws = fitted.latents->draws();
  const Integral integral = integrate(job, fitted);
  Details details = fitted.latents ? fitted.latents->describe(fitted, integral) : Details{};
  Findings conflicts;
  if (job.is_shown)
    conflicts = find_prior_conflicts(job.session, job.model, integral.posterior.marginals());
  return conclude(job, std::move(fitted), integral, std::move(details), std::move(conflicts));
}

}  // namespace

void check_fit(const Model& model, const FitOptions& options) { checked_fitter(model, options); }

Fit fit_on(Session& session, const Model& model, const FitOptions& options) {
  return infer({.session = session, .model = model, .options = options, .is_shown = false});
}

}  // namespace detail

Fit fit(Context& context, const Model& model, const FitOptions& options) {
  detail::check_fit(model, options);
  return context.dispatcher().run([&] { return model.target()->fit_workload(options); },
                                  [&](detail::Session& session) {
                                    Fit result = detail::infer({session, model, options});
                                    if (options.loo)
                                      detail::add_leave_one_out(session, model, options.seed,
                                                                /*refits=*/true, result);
                                    return result;
                                  });
}

const Table& Fit::table(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const NamedTable& own : tables) {
    if (own.name == name) return own.table;
    names.push_back(own.name);
  }
  if (names.empty()) throw InputError(fmt::format("the fit of {} has no tables", model.call));
  throw InputError(fmt::format("the fit has no table {}{}", detail::in_quotes(name),
                               detail::suggest(name, names)));
}

}  // namespace cuelbo
