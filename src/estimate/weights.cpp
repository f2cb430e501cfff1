#include "cuelbo/weights.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/require.hpp"
#include "base/text.hpp"
#include "core/dispatcher.hpp"
#include "core/findings.hpp"
#include "core/session.hpp"
#include "data/table_data.hpp"
#include "estimate/autocorrelation.hpp"
#include "estimate/faults.hpp"
#include "estimate/importance.hpp"
#include "estimate/tally.hpp"

namespace cuelbo {
namespace {

using namespace detail;

constexpr const char* kNeedsCuda = "device memory needs a CUDA context";

Index choose_k(Index count, Index k) {
  constexpr Index kLeastGroups = 32;
  if (count == 0) throw InputError("there are no log weights");
  if (k == 0) return std::clamp<Index>(count / kLeastGroups, 1, 64);
  require_between<Index>("k", k, 1, std::min<Index>(count, 1 << 24));
  if (count % k == 0) return k;
  throw InputError(
      fmt::format("there are {} log weights, which is not a multiple of k = {}", count, k));
}

/// The values of whole groups of log weights. At k = 1 they are the log weights themselves.
struct Groups {
  Estimate bound;  ///< With the error that independent groups would give.
  kernels::Moments moments;
  BlockMeans blocks;

  /// Whether they differ by no more than rounding, which may have any pattern and does no harm.
  [[nodiscard]] bool are_level() const {
    constexpr double kRounding = 1e-5;
    return blocks.variance <= kRounding * kRounding;
  }
};

Groups weigh_groups(Session& session, const double* log_weights, Index count, Index k) {
  constexpr Index kSpanWeights = 1 << 22;
  Workspace& workspace = session.workspace();
  const Plan plan =
      make_plan({.bound = Bound::importance_weighted(k), .samples = count}, kSpanWeights);
  GroupTally tally(workspace, plan, Sampling::iid);
  kernels::WeighGroups weigh;
  weigh.width = weigh.run_stride = k;
  if (k > 1) weigh.values = workspace.per_draw(plan.span_groups);
  const Index length = std::min(block_length(plan.groups), plan.span_groups);
  std::vector<double> means;
  for (Index index = 0; index < plan.spans(); ++index) {
    const kernels::Share span = plan.span(index);
    weigh.items = span.count;
    weigh.log_weights = log_weights + span.first * k;
    if (k > 1) workspace.backend().run(weigh);
    const double* values = k > 1 ? weigh.values : weigh.log_weights;
    tally.add(values, span);
    if (span.count >= length)
      std::ranges::copy(block_means(workspace, values, span.count, length),
                        std::back_inserter(means));
    session.advance(span.count * k);
  }
  const kernels::Moments moments = tally.units();
  const Estimate bound = summarise_units(moments, plan.samples());
  BlockMeans blocks{
      .means = std::move(means), .length = length, .variance = moments.squares / moments.count};
  return {.bound = bound, .moments = moments, .blocks = std::move(blocks)};
}

/// A bound whose error allows for skewed and correlated log weights.
Estimate wary_bound(const Groups& groups, double time_of_draws, Index k) {
  constexpr double kLeastCorrelatedWorth = 50;
  constexpr double kHarmlessSkew = 0.05;
  constexpr double kSkewGain = 6;
  constexpr double kFewGroups = 60;
  Estimate bound = groups.bound;
  if (!is_finite(bound) || groups.are_level()) return bound;
  // A few groups cannot show their own correlation, but the draws within them can.
  const double time = std::max(autocorrelation_time(groups.blocks, k > 1 && time_of_draws > 1),
                               1 + (time_of_draws - 1) / static_cast<double>(k));
  const kernels::Moments& m = groups.moments;
  const double skew_of_mean = std::abs(m.cubes) / m.squares / std::sqrt(m.squares / time);
  if (skew_of_mean > kHarmlessSkew)
    bound.standard_error *= 1 + kSkewGain * (skew_of_mean - kHarmlessSkew);
  // Student's t, with a margin, as the spread of a few groups is itself in doubt.
  if (bound.reliable && m.count < kFewGroups) bound.standard_error *= 1 + 5 / m.count;
  bound.standard_error *= std::sqrt(time);
  if (time_of_draws > 1 &&
      static_cast<double>(bound.samples) < kLeastCorrelatedWorth * time_of_draws)
    bound.reliable = false;
  return bound;
}

/// The autocorrelation time of the first log weights, which costs next to nothing.
double opening_time(const Workspace& workspace, const double* log_weights, Index count) {
  constexpr Index kOpening = 1 << 14;
  return autocorrelation_time(workspace.fetch(log_weights, std::min(count, kOpening)));
}

/// The autocorrelation time of the weights themselves.
double time_of_weights(Workspace& workspace, const double* log_weights, const Evidence& evidence) {
  if (!std::isfinite(evidence.value)) return 1;
  kernels::WeighGroups weigh;
  weigh.width = weigh.run_stride = block_length(evidence.samples);
  weigh.items = evidence.samples / weigh.width;
  weigh.log_weights = log_weights;
  weigh.values = workspace.per_draw(weigh.items);
  workspace.backend().run(weigh);
  std::vector<double> means = workspace.fetch(weigh.values, weigh.items);
  for (double& mean : means) mean = std::exp(mean - evidence.value);
  const double variance =
      std::pow(evidence.standard_error, 2) * static_cast<double>(evidence.samples);
  return autocorrelation_time(
      {.means = std::move(means), .length = weigh.width, .variance = variance});
}

/// A fit makes its own proposal's tails heavy, but nothing is known of these draws' source. A
/// sample that happens to miss a heavy tail has a low mean, a low spread and a low k-hat all at
/// once, so the error must allow for the heaviest tail that it does not rule out. The constants are
/// set by the rates in tests/estimate/weights_coverage_test.cpp. Returns the factor on the error.
double allow_for_tail(Evidence& evidence, const WeightsReport& report, double time) {
  constexpr double kFiniteVariance = 0.5;
  constexpr double kGain = 30;
  constexpr double kMostWidening = 10;
  constexpr double kHeavyHill = 0.55;
  constexpr double kHeavyAtMost = 0.6;
  constexpr Index kLeastToOverrule = 1000;
  if (!evidence.pareto_k) return 1;
  const double k = *evidence.pareto_k;
  const double margin = 2 / std::sqrt(static_cast<double>(report.tail_length) / std::sqrt(time));
  const double at_most = std::max(k + margin * (1 + std::max(k, 0.0)), report.hill * (1 + margin));
  // Hill's estimate is the steadier, but is too high for uneven weights with a short tail.
  if (report.hill > kHeavyHill && k + margin * (1 + k) > kHeavyAtMost) evidence.reliable = false;
  // A few weights may be nearly equal only because none has reached the tail.
  if (k > kMostParetoK && evidence.samples < kLeastToOverrule) evidence.reliable = false;
  const double widening = std::clamp(1 + kGain * (at_most - kFiniteVariance), 1.0, kMostWidening);
  evidence.standard_error *= widening;
  return widening;
}

void allow_for_correlation(Evidence& evidence, double time) {
  evidence.standard_error *= std::sqrt(time);
  evidence.ess /= time;
  if (time > 1 && evidence.ess < kLeastEffectiveDraws) evidence.reliable = false;
}

/// For a bound that is not finite, of weights that summarise_weights did not refuse.
Estimate explain_bound(const Estimate& bound, const WeightsReport& report) {
  if (report.zero_weights == 0)
    throw InputError("the log weights are so large that their sums overflow");
  return vanished(bound.samples);
}

/// Takes over the workspace, and returns the log weights in the back end's memory.
const double* place(Session& session, std::span<const double> log_weights, Memory memory) {
  const Backend& backend = session.backend();
  session.workspace().reset();
  if (memory == Memory::device) {
    if (backend.device() != Device::cuda) throw InputError(kNeedsCuda);
    backend.require_reachable(log_weights.data(), "the log weights");
  } else if (backend.device() == Device::cuda) {
    return session.workspace().copy_of(log_weights);
  }
  return log_weights.data();
}

Findings find_doubts(const WeightsSummary& summary, double widening) {
  constexpr double kWorthSaying = 2;
  const Evidence& evidence = summary.log_evidence;
  Findings findings;
  if (summary.zero_weights > 0)
    findings.add(doubt::kZeroWeights,
                 {{"count", summary.zero_weights}, {"draws", evidence.samples}});
  if (!evidence.reliable) {
    findings.add(
        doubt::kUnevenGivenWeights,
        {{"draws", evidence.samples},
         {"ess", evidence.ess},
         {"pareto_k", evidence.pareto_k ? fmt::format("{:.2f}", *evidence.pareto_k) : "unknown"}});
  } else if (widening >= kWorthSaying) {
    findings.add(doubt::kPossibleHeavyTail, {{"times", widening}});
  }
  if (summary.autocorrelation_time >= kWorthSaying)
    findings.add(doubt::kCorrelatedDraws, {{"time", summary.autocorrelation_time}});
  if (is_finite(summary.elbo) && !summary.elbo.reliable)
    findings.add(doubt::kNoisyBound, {{"bound", "ELBO"}});
  return findings;
}

WeightsSummary reduce_weights(Session& session, std::span<const double> log_weights,
                              const WeightsOptions& options) {
  const Index count = size_of(log_weights);
  WeightsSummary summary;
  summary.k = choose_k(count, options.k);
  const Backend::Range range(session.backend(), "cuelbo weights");
  const double* values = place(session, log_weights, options.memory);
  session.begin("reducing weights", 2 * count);
  const WeightsReport report = summarise_weights(session.workspace(), values, count);
  summary.log_evidence = report.evidence;
  summary.zero_weights = report.zero_weights;
  const Groups draws = weigh_groups(session, values, count, 1);
  const Groups groups = weigh_groups(session, values, count, summary.k);
  const double time = autocorrelation_time(draws.blocks);
  const double opening = opening_time(session.workspace(), values, count);
  const auto bound = [&](const Groups& own, Index k) {
    const Estimate e = wary_bound(own, std::max(opening, time), k);
    return is_finite(e) ? e : explain_bound(e, report);
  };
  summary.elbo = bound(draws, 1);
  summary.iw_bound = bound(groups, summary.k);
  double widening = 1;
  if (!draws.are_level()) {
    // The log weights show a correlation that a few large weights would hide.
    summary.autocorrelation_time =
        std::max(time, time_of_weights(session.workspace(), values, report.evidence));
    allow_for_correlation(summary.log_evidence, summary.autocorrelation_time);
    widening = allow_for_tail(summary.log_evidence, report, summary.autocorrelation_time);
  }
  Verdict verdict = find_doubts(summary, widening).judge();
  summary.elbo.reliable &= verdict.elbo;
  summary.iw_bound.reliable &= verdict.other_bounds;
  summary.log_evidence.reliable &= verdict.evidence;
  summary.warnings = std::move(verdict.warnings);
  summary.findings = std::move(verdict.findings);
  return summary;
}

Estimate reduce_to_bound(Session& session, std::span<const double> log_weights,
                         const WeightsOptions& options) {
  const Index count = size_of(log_weights);
  const Index k = choose_k(count, options.k);
  const Backend::Range range(session.backend(), "cuelbo weights");
  const double* values = place(session, log_weights, options.memory);
  session.begin("reducing weights", count);
  const Estimate e = wary_bound(weigh_groups(session, values, count, k),
                                opening_time(session.workspace(), values, count), k);
  const auto is_bad = [](double l) { return !(l < kernels::kInfinity); };
  const bool sound =
      is_finite(e) && std::ranges::none_of(
                          session.workspace().fetch(values + e.samples, count - e.samples), is_bad);
  return sound ? e : explain_bound(e, summarise_weights(session.workspace(), values, count));
}

/// The CPU reduces host memory sooner than a GPU could copy it.
Workload workload_of(const WeightsOptions& options) {
  if (options.memory == Memory::host) return {};
  return {.need = Need{Device::cuda, kNeedsCuda}};
}

}  // namespace

Estimate detail::bound_of_weights(std::span<const double> log_weights, Index k) {
  Session host(make_host_backend());
  return weigh_groups(host, log_weights.data(), size_of(log_weights), k).bound;
}

WeightsSummary weights(Context& context, std::span<const double> log_weights,
                       const WeightsOptions& options) {
  return context.dispatcher().run(
      [&] { return workload_of(options); },
      [&](Session& session) { return reduce_weights(session, log_weights, options); });
}

Estimate weights_bound(Context& context, std::span<const double> log_weights,
                       const WeightsOptions& options) {
  return context.dispatcher().run(
      [&] { return workload_of(options); },
      [&](Session& session) { return reduce_to_bound(session, log_weights, options); });
}

WeightsSummary weights(Context& context, const Table& table, std::string_view column,
                       std::int64_t k) {
  const std::vector<double>& values = table.data().numbers(column);
  for (std::size_t row = 0; row < values.size(); ++row) {
    if (values[row] < kernels::kInfinity) continue;
    throw InputError(fmt::format("column {}, {}: a log weight is a number or -inf, not {}",
                                 in_quotes(column), table.data().locate(row),
                                 std::isnan(values[row]) ? "NaN or missing" : "plus infinity"));
  }
  return weights(context, values, {k});
}

}  // namespace cuelbo
