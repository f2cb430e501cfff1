// The one path of every fit: choose a fitter, climb the ladder of evidence methods, and conclude.
#include "infer/fit.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "core/dispatcher.hpp"
#include "cuelbo/error.hpp"
#include "infer/common/bounds.hpp"
#include "infer/conclude.hpp"
#include "infer/evidence/methods.hpp"
#include "infer/fitters/fitters.hpp"
#include "infer/prior_conflict.hpp"

namespace cuelbo {
namespace detail {
namespace {

/// The first that applies is used.
constexpr std::array kFitters{&kCoordinateAscent, &kVariationalEm, &kLaplace,
                              &kTraining,         &kDiscrete,      &kReparameterised};

/// Each that applies is tried in turn, until one passes its own test.
constexpr std::array kLadder{&kClosedForm,         &kBridge,     &kImportanceFromQ,
                             &kPopulationSampling, &kFlattenedQ, &kAdaptiveImportance};

const Fitter& checked_fitter(const Model& model, const FitOptions& options) {
  check_options(options);
  for (const Fitter* fitter : kFitters) {
    if (!fitter->applies(model, options)) continue;
    fitter->check(model, options);
    return *fitter;
  }
  throw std::logic_error(model.info().call + " offers nothing that a fitter takes");
}

Integral integrate(const Job& job, Fitted& fitted) {
  const Backend::Range range(job.session.backend(), "cuelbo evidence");
  job.session.begin("estimating the evidence");
  Integral integral;
  integral.evidence.method = Evidence::Method::bound;
  for (const EvidenceMethod* method : kLadder) {
    std::optional<Integral> found = method->integrate(job, fitted);
    if (!found) continue;
    integral = std::move(*found);
    integral.evidence.method = method->name;
    if (integral.evidence.reliable) break;
  }
  if (fitted.draws) report_bounds(job, *fitted.draws, fitted.bounds);
  if (fitted.latents && !integral.posterior.has_draws())
    integral.posterior = fitted.latents->posterior();
  return integral;
}

Fit infer(const Job& job, bool checks_priors) {
  const Fitter& fitter = checked_fitter(job.model, job.options);
  const Backend::Range range(job.session.backend(), "cuelbo fit");
  job.session.begin("optimising");
  Fitted fitted = fitter.fit(job);
  if (fitted.latents) fitted.draws = fitted.latents->draws();
  const Integral integral = integrate(job, fitted);
  Details details = fitted.latents ? fitted.latents->describe(fitted, integral) : Details{};
  Findings conflicts;
  if (checks_priors)
    conflicts = find_prior_conflicts(job.session, job.model, integral.posterior.marginals());
  return conclude(job, std::move(fitted), integral, std::move(details), std::move(conflicts));
}

}  // namespace

void check_fit(const Model& model, const FitOptions& options) { checked_fitter(model, options); }

Fit fit_on(Session& session, const Model& model, const FitOptions& options) {
  return infer({session, model, options}, /*checks_priors=*/false);
}

}  // namespace detail

Fit fit(Context& context, const Model& model, const FitOptions& options) {
  detail::check_fit(model, options);
  return context.dispatcher().run([&] { return model.target()->fit_workload(options); },
                                  [&](detail::Session& session) {
                                    return detail::infer({session, model, options},
                                                         /*checks_priors=*/true);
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
