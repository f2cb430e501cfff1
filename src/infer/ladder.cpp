#include "infer/ladder.hpp"

#include <fmt/format.h>

#include "cuelbo/error.hpp"
#include "cuelbo/names.hpp"
#include "infer/common/budget.hpp"
#include "infer/evidence/audit.hpp"
#include "infer/evidence/density_draws.hpp"
#include "infer/evidence/methods.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::array kLadder{
    &kClosedForm,         &kBridge, &kImportanceFromQ, &kPopulationSampling, &kFlattenedQ,
    &kAdaptiveImportance, &kModes,  &kStructured,      &kAnnealing};

bool is_trusted(const Integral& integral) {
  return integral.evidence.reliable && !integral.findings.has(Effect::evidence) &&
         !integral.findings.has(Effect::bound_only);
}

/// Whether a later method could add anything. Weights with a tail this heavy have no variance, and
/// where the posterior can be any shape, that is how a funnel's missing mass first shows.
bool is_settled(const Integral& integral, const Fitted& fitted, const FitOptions& options) {
  constexpr double kSharp = 0.03;
  if (!is_trusted(integral)) return false;
  if (!is_searchable(fitted)) return true;
  const Evidence& e = integral.evidence;
  const double efficiency = e.ess / static_cast<double>(e.samples);
  const bool light_tail = e.pareto_k.value_or(0) < 0.5;
  // With one mode, only a scale that the data leave free can make a funnel.
  if (fitted.density.value().model.target()->abilities().log_concave)
    return light_tail || efficiency > 0.1;
  return e.standard_error <= std::max(3 * options.target_error, kSharp) &&
         (light_tail || efficiency > 0.5);
}

/// Every estimate is unbiased for the evidence itself, so it is seldom far too high and often far
/// too low. Of two that disagree, the higher is the one to believe.
bool replaces(const Integral& later, const Integral& earlier) {
  const Evidence& a = later.evidence;
  const Evidence& b = earlier.evidence;
  if (is_trusted(later) != is_trusted(earlier)) return is_trusted(later);
  if (!is_trusted(later)) return a.value + a.standard_error > b.value;
  const double apart = std::abs(a.value - b.value) / std::hypot(a.standard_error, b.standard_error);
  return apart > 3 ? a.value > b.value : a.standard_error < 3 * b.standard_error;
}

/// Doubts a result that another method's is clearly above.
void check_against(const std::vector<Evidence>& all, Integral& best) {
  // By Markov's inequality, an estimate is this much too high at most once in 150 times.
  constexpr double kFarAbove = 5;
  const Evidence& own = best.evidence;
  for (const Evidence& other : all) {
    const double above = other.value - own.value;
    const double noise = 4 * std::hypot(other.standard_error, own.standard_error) + 0.02;
    // Heavy tails leave an estimate too low. A lucky draw that lifted it would show in its error.
    const bool is_sharp = other.standard_error < 0.1;
    if (!is_trusted(best) || !(above > (is_sharp ? noise : kFarAbove))) continue;
    best.findings.add(doubt::kMethodsDisagree, {{"method", name(other.method)}, {"nats", above}});
  }
}

}  // namespace

Integral climb_ladder(const Job& job, Fitted& fitted) {
  const FitOptions& options = job.options;
  std::optional<Integral> best;
  std::vector<Evidence> all;
  bool ran_out = false;
  bool has_wall = false;
  for (const EvidenceMethod* method : kLadder) {
    const bool for_bounds = method->makes_bounds && options.method == Evidence::Method::bound;
    if (options.method.value_or(method->name) != method->name && !for_bounds) continue;
    job.session.begin("estimating the evidence");
    std::optional<Integral> found;
    try {
      found = method->integrate(job, fitted);
    } catch (const OutOfBudget&) {
      ran_out = true;
    }
    if (!found || (best && !std::isfinite(found->evidence.value))) continue;
    found->evidence.method = options.method.value_or(method->name);
    if (for_bounds) found->evidence.reliable = false;
    if (is_trusted(*found) && is_searchable(fitted)) audit_draws(job, *fitted.density, *found);
    check_against(all, *found);
    all.push_back(found->evidence);
    has_wall = has_wall || found->findings.has(doubt::kNoDensity);
    if (!best || replaces(*found, *best)) best = std::move(found);
    // No method can mend a model that is NaN, or that underflows.
    if (is_settled(*best, fitted, options) || best->findings.has(doubt::kFailedDraws) ||
        best->findings.has(doubt::kUnsafeRange))
      break;
  }
  if (!best && options.method.value_or(Evidence::Method::bound) != Evidence::Method::bound &&
      !ran_out) {
    throw InputError(fmt::format("the {} method does not apply to {}", name(*options.method),
                                 job.model.info().call));
  }
  if (!best) {
    best.emplace().evidence.method = Evidence::Method::bound;
    if (fitted.density) summarise_by_normal(job, fitted, *best);
  }
  check_against(all, *best);
  if (has_wall && !best->findings.has(doubt::kNoDensity)) best->findings.add(doubt::kNoDensity);
  if (ran_out && !is_trusted(*best) && !best->findings.has(doubt::kOutOfBudget))
    best->findings.add(doubt::kOutOfBudget);

  // Hard posteriors cost far more for each digit, so only a target that the user set binds them.
  const Evidence& e = best->evidence;
  const bool binds =
      (e.method == Evidence::Method::importance && !job.model.target()->abilities().by_user) ||
      options.target_error != FitOptions().target_error;
  if (fitted.density && is_trusted(*best) &&
      e.standard_error > std::max(3 * options.target_error, binds ? 0 : 0.05))
    best->findings.add(doubt::kMissedTarget,
                       {{"target", options.target_error}, {"draws", e.samples}});
  return std::move(*best);
}

}  // namespace cuelbo::detail
