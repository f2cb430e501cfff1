#include "cuelbo/weights.hpp"

#include <algorithm>
#include <cmath>

#include "estimate/faults.hpp"
#include "estimate/importance.hpp"
#include "estimate/session.hpp"
#include "estimate/tally.hpp"
#include "io/table_data.hpp"
#include "io/text.hpp"
#include "require.hpp"

namespace cuelbo {
namespace {

using namespace detail;

Index choose_k(Index count, Index k) {
  constexpr Index kLeastGroups = 32;
  if (count == 0) throw InputError("there are no log weights");
  if (k == 0) return std::clamp<Index>(count / kLeastGroups, 1, 64);
  require_between<Index>("k", k, 1, std::min<Index>(count, 1 << 24));
  if (count % k == 0) return k;
  throw InputError(
      fmt::format("there are {} log weights, which is not a multiple of k = {}", count, k));
}

/// The importance-weighted bound over whole groups, which is the ELBO at k = 1.
Estimate bound_of(Session& session, const double* log_weights, Index count, Index k) {
  constexpr Index kSpanWeights = 1 << 22;
  Workspace& workspace = session.workspace();
  const Plan plan =
      make_plan({.bound = Bound::importance_weighted(k), .samples = count}, kSpanWeights);
  GroupTally tally(workspace, plan, Sampling::iid);
  kernels::WeighGroups weigh;
  weigh.width = weigh.run_stride = k;
  if (k > 1) weigh.values = workspace.per_draw(plan.span_groups);
  for (Index index = 0; index < plan.spans(); ++index) {
    const kernels::Share span = plan.span(index);
    weigh.items = span.count;
    weigh.log_weights = log_weights + span.first * k;
    if (k > 1) workspace.backend().run(weigh);
    tally.add(k > 1 ? weigh.values : weigh.log_weights, span);
    session.advance(span.count * k);
  }
  return tally.result();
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
    if (backend.device() != Device::cuda) throw InputError("device memory needs a CUDA context");
    backend.require_reachable(log_weights.data(), "the log weights");
  } else if (backend.device() == Device::cuda) {
    return session.workspace().copy_of(log_weights);
  }
  return log_weights.data();
}

void add_warnings(WeightsSummary& summary) {
  const Evidence& evidence = summary.log_evidence;
  if (summary.zero_weights > 0) {
    summary.warnings.push_back(
        fmt::format("{} of the {} weights are zero: q draws where the model has no density, so the "
                    "ELBO is minus "
                    "infinity. They count as zero in the evidence.",
                    summary.zero_weights, evidence.samples));
  }
  if (!evidence.reliable) {
    summary.warnings.push_back(fmt::format(
        "The log evidence is unreliable, and may be too low: {} weights are worth {:.0f} equal "
        "ones{}.",
        evidence.samples, evidence.ess,
        evidence.pareto_k ? fmt::format(", and Pareto k-hat is {:.2f}", *evidence.pareto_k) : ""));
  }
}

}  // namespace

Estimate detail::bound_of_weights(std::span<const double> log_weights, Index k) {
  Session host(make_host_backend());
  return bound_of(host, log_weights.data(), size_of(log_weights), k);
}

WeightsSummary weights(Context& context, std::span<const double> log_weights,
                       const WeightsOptions& options) {
  const Index count = size_of(log_weights);
  WeightsSummary summary{{}, {}, choose_k(count, options.k), {}};
  Session& session = context.session();
  const Backend::Range range(session.backend(), "cuelbo weights");
  const double* values = place(session, log_weights, options.memory);
  session.begin("reducing weights", 2 * count);
  const WeightsReport report = summarise_weights(session.workspace(), values, count);
  summary.log_evidence = report.evidence;
  summary.zero_weights = report.zero_weights;
  const auto bound = [&](Index k) {
    const Estimate e = bound_of(session, values, count, k);
    return is_finite(e) ? e : explain_bound(e, report);
  };
  summary.elbo = bound(1);
  summary.iw_bound = bound(summary.k);
  add_warnings(summary);
  return summary;
}

Estimate weights_bound(Context& context, std::span<const double> log_weights,
                       const WeightsOptions& options) {
  const Index count = size_of(log_weights);
  const Index k = choose_k(count, options.k);
  Session& session = context.session();
  const Backend::Range range(session.backend(), "cuelbo weights");
  const double* values = place(session, log_weights, options.memory);
  session.begin("reducing weights", count);
  const Estimate e = bound_of(session, values, count, k);
  const auto is_bad = [](double l) { return !(l < kernels::kInfinity); };
  const bool sound =
      is_finite(e) && std::ranges::none_of(
                          session.workspace().fetch(values + e.samples, count - e.samples), is_bad);
  return sound ? e : explain_bound(e, summarise_weights(session.workspace(), values, count));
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
