// The draws are cut into parts by their number alone, and the parts are merged in order.
#include <algorithm>

#include "estimate/faults.hpp"
#include "estimate/pass.hpp"
#include "estimate/pipeline.hpp"
#include "parallel/fingerprints.hpp"
#include "parallel/worker_pool.hpp"

namespace cuelbo {
namespace {

using namespace detail;

bool is_shareable(const EstimateOptions& o) {
  return o.bound.kind != Bound::Kind::cubo && o.bound.kind != Bound::Kind::piwae && !o.split &&
         !o.curve && o.batch_rows == 0 && o.gradient != Gradient::exact &&
         o.gradient != Gradient::gumbel;
}

std::uint64_t identity_of(const Model& model, const Approximation& q, const EstimateOptions& o) {
  Hash hash;
  add_description(hash, model);
  hash.add_all(q.parameters()).add_number(o.bound.parameter);
  return hash
      .add_all(std::vector<Index>{static_cast<Index>(q.family()), static_cast<Index>(o.bound.kind),
                                  o.bound.k, static_cast<Index>(o.gradient.value()), o.samples,
                                  static_cast<Index>(o.sampling), o.scrambles,
                                  o.exact_entropy ? 1 : 0})
      .add(o.seed)
      .value();
}

Estimate estimate_in_parts(Context& context, const Model& model, const Approximation& q,
                           const EstimateOptions& chosen, const Sharing& sharing) {
  const Recipe recipe = make_recipe(chosen, *model.target(), q.distribution());
  const Plan plan = make_plan(recipe.options, kernels::kDrawPadding);
  const Index units = plan.groups / plan.unit_groups;
  const Index unit_draws = plan.unit_groups * plan.k;
  constexpr Index kLeastPartDraws = 1 << 16;
  const Index parts = std::clamp<Index>(std::min(plan.samples() / kLeastPartDraws, units), 1, 1024);

  WorkerPool pool(context, sharing, identity_of(model, q, chosen));
  const auto run_part = [&](Session& session, Index part, std::string& records) {
    const Index first = part * units / parts;
    const Index count = (part + 1) * units / parts - first;
    Request request{recipe.options};
    request.baseline = pilot_baseline(session, model, q.distribution(), {chosen});
    request.options.samples = count * unit_draws;
    if (chosen.sampling == Sampling::rqmc) request.options.scrambles = static_cast<int>(count);
    request.first_draw = first * unit_draws;
    const Pass pass(session, model, q.distribution(), request);
    Estimate e = pass.result();
    kernels::Moments moments = pass.units();
    if (!is_finite(e)) {
      explain_non_finite(session, model, q.distribution(), request, e);
      moments.mean = -kernels::kInfinity;
    }
    e.gradient.insert(e.gradient.end(), e.tuned_gradient.begin(), e.tuned_gradient.end());
    add_record(records, to_size(part), bytes_of_one(moments), bytes_of<double>(e.gradient));
  };

  kernels::Moments all;
  std::vector<double> slopes;
  const Work work{.task = "estimating",
                  .run =
                      [&](std::size_t worker, std::span<const Index> items, std::string& records) {
                        for (const Index part : items)
                          run_part(pool.session(worker), part, records);
                      },
                  .merge =
                      [&](std::string_view result) {
                        const auto own = take<kernels::Moments>(result);
                        all = merge(all, own);
                        const std::vector<double> more = take_all<double>(result);
                        slopes.resize(more.size());
                        for (std::size_t i = 0; i < more.size(); ++i)
                          slopes[i] += more[i] * own.count / static_cast<double>(units);
                      }};
  pool.peers().together([&] { pool.map(work, pool.deal(parts)); });
  if (!std::isfinite(all.mean)) return vanished(plan.samples(), recipe.meaning);
  Estimate merged = summarise_units(all, plan.samples());
  merged.value *= recipe.multiplier;
  merged.standard_error *= recipe.multiplier;
  merged.meaning = recipe.meaning;
  merged.gradient.assign(slopes.begin(), slopes.end() - recipe.tuned);
  merged.tuned_gradient.assign(slopes.end() - recipe.tuned, slopes.end());
  return merged;
}

}  // namespace

Estimate estimate_shared(Context& context, const Model& model, const Approximation& q,
                         const EstimateOptions& options, const Sharing& sharing) {
  if (!is_shareable(options)) return estimate(context, model, q, options);
  require_same_dim(model, q);
  const EstimateOptions chosen = with_defaults(options, q.distribution());
  check_draws(chosen);
  return run_shared(
      context, sharing, [&] { return estimate_workload(model, q, chosen); },
      [&](Session& /*session*/) {
        // A share of one device is no sharing at all.
        Dispatcher& own = context.dispatcher();
        const bool alone = own.has_share() && own.other_gpus().empty() &&
                           !sharing.cluster.all_gather && sharing.contexts.empty();
        return alone ? estimate(context, model, q, chosen)
                     : estimate_in_parts(context, model, q, chosen, sharing);
      });
}

}  // namespace cuelbo
