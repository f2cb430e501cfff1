#include "estimate/side_figures.hpp"

#include <cmath>

#include "estimate/importance.hpp"

namespace cuelbo::detail {

SideFigures::SideFigures(Workspace& workspace, const Plan& plan, const Recipe& recipe)
    : workspace_(workspace), plan_(plan), recipe_(recipe) {
  const EstimateOptions& options = recipe.options;
  if (!options.split && !options.curve) return;
  means_ = workspace.per_draw(plan.span_groups);
  (options.split ? log_likelihoods_ : subgroup_values_) =
      workspace.per_draw(plan.span_groups * plan.k);
  for (int term = 0; options.split && term < 2; ++term) {
    terms_.emplace_back(workspace, plan, options.sampling);
  }
  for (Index k = 1; options.curve && k < plan.k; k *= 2) {
    curve_.emplace_back(workspace, plan, options.sampling);
  }
}

void SideFigures::add(const double* log_weights, kernels::Share span) {
  Backend& backend = workspace_.backend();
  for (std::size_t term = 0; term < terms_.size(); ++term) {
    // The log likelihood less the log weight is log q less the log prior.
    backend.run(kernels::AverageRuns{
        {span.count, plan_.k}, log_likelihoods_, means_, term == 0 ? nullptr : log_weights});
    terms_[term].add(means_, span);
  }
  // Each group is cut into smaller ones and counts as their mean, so the units stay independent.
  for (std::size_t level = 0; level < curve_.size(); ++level) {
    kernels::WeighGroups weigh = recipe_.weigh;
    weigh.width = Index{1} << level;
    weigh.per_run = plan_.k / weigh.width;
    weigh.run_stride = plan_.k;
    weigh.items = span.count * weigh.per_run;
    weigh.log_weights = log_weights;
    weigh.values = subgroup_values_;
    backend.run(weigh);
    backend.run(kernels::AverageRuns{{span.count, weigh.per_run}, subgroup_values_, means_});
    curve_[level].add(means_, span);
  }
  if (recipe_.options.bound.kind == Bound::Kind::cubo) keep(log_weights, plan_.k);
}

void SideFigures::add_values(const double* values, kernels::Share span) {
  if (recipe_.options.bound.kind == Bound::Kind::piwae) keep(values, span.count);
}

void SideFigures::keep(const double* numbers, Index count) {
  for (const double number : workspace_.fetch(numbers, count)) {
    pooled_.push_back(recipe_.weigh.power * number);
  }
}

void SideFigures::finish(Estimate& estimate) const {
  for (std::size_t term = 0; term < terms_.size(); ++term) {
    const Estimate e = terms_[term].result();
    estimate.parts.push_back(
        {term == 0 ? "expected_log_likelihood" : "kl_to_prior", e.value, e.standard_error});
  }
  for (std::size_t level = 0; level < curve_.size(); ++level) {
    const Estimate e = curve_[level].result();
    // A small group can have no weight at all, where a large one has some.
    if (std::isfinite(e.value))
      estimate.curve.push_back({Index{1} << level, e.value, e.standard_error});
  }
  if (recipe_.options.curve)
    estimate.curve.push_back({plan_.k, estimate.value, estimate.standard_error});

  if (pooled_.empty() || !std::isfinite(estimate.value)) return;
  const Evidence pooled = summarise_weights(pooled_);
  if (recipe_.options.bound.kind == Bound::Kind::piwae) {
    estimate.parts.push_back({"model_objective", pooled.value, pooled.standard_error});
  } else {
    estimate.standard_error = pooled.standard_error / recipe_.weigh.power;
    estimate.pareto_k = pooled.pareto_k;
    estimate.reliable = pooled.reliable;
  }
}

}  // namespace cuelbo::detail
