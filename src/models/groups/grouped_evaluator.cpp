#include "models/groups/grouped_evaluator.hpp"

#include <algorithm>

namespace cuelbo::detail {

GroupedEvaluator::GroupedEvaluator(const Grouped& data, const Marginalisation& marginalisation,
                                   Backend& backend, bool keeps_moments)
    : data_(data),
      keeps_moments_(keeps_moments),
      resident_(backend),
      design_(backend.share(data.rows.design)),
      finish_(place_finish(data.rows, resident_)) {
  const Regression& r = data.rows;
  rows_.kernel = r.kernel->compiled;
  rows_.effects = marginalisation.effects;
  rows_.features = r.features;
  rows_.dim = data.dim();
  rows_.design = static_cast<double*>(design_.get());
  rows_.shift = resident_.copy_of<double>(r.shift);
  rows_.observed = reinterpret_cast<kernels::Row<double>*>(resident_.copy_of<double>(r.observed));
  rows_.group_rows = resident_.copy_of<Index>(data.group_rows);
  rows_.single = backend.single();
  rows_.tau_prior = data.tau_prior.density;
  rows_.rule = place_quadrature(resident_, marginalisation.nodes);
  ++finish_.rows;  // log tau stands after the coefficients
  if (marginalisation.effects == kernels::Effects::integrated) return;
  rows_.guides = guides_ = resident_.array<double>(marginalisation.guides.size());
  set_guides(marginalisation.guides);
}

void GroupedEvaluator::set_guides(const RowMatrix& guides) {
  resident_.backend().upload(guides_, guides.data(), to_size(guides.size()) * sizeof(double));
}

void GroupedEvaluator::prepare(Workspace& workspace, const Evaluation& e) {
  const Regression& r = data_.rows;
  rows_.centre = workspace.copy_of(e.centre);
  plan_ = split_groups(workspace.backend(), data_.group_rows, rows_.dim, e.capacity);
  rows_.splits = workspace.copy_of<kernels::GroupSplit>(plan_.splits);
  rows_.width = plan_.width;
  rows_.scratch = workspace.array<double>(plan_.scratch_numbers * rows_.width);
  kernels::RowSums& sums = rows_.sums;
  sums.splits = size_of(plan_.splits);
  sums.stride = rows_.width;
  sums.per_split = e.gradient ? 1 + rows_.dim : 1;
  sums.data = workspace.zeros<double>(sums.splits * sums.per_split * sums.stride);
  rows_.rows = r.rows / sums.splits * rows_.rule.count;
  prior_ = expand_priors(r, workspace, e.centre, finish_);
  if (keeps_moments_) moments_.emplace(workspace, 2 * data_.groups(), e.capacity);
}

/// A stage for each size of crew.
void GroupedEvaluator::run_crews(kernels::GroupedRows rows) const {
  const std::vector<kernels::GroupSplit>& splits = plan_.splits;
  while (rows.first_split < size_of(splits)) {
    rows.crew = splits[to_size(rows.first_split)].crew;
    const Index end = std::ranges::upper_bound(splits, rows.crew, {}, &kernels::GroupSplit::crew) -
                      splits.begin();
    rows.draws = (end - rows.first_split) * rows.width;
    resident_.backend().run_latent({rows});
    rows.first_split = end;
  }
}

void GroupedEvaluator::evaluate(const Chunk& chunk) {
  Backend& backend = resident_.backend();
  const std::size_t bytes = backend.real_bytes();
  add_normal(backend, prior_, chunk);
  if (chunk.gradient)
    backend.zero(chunk.gradient.from_row(rows_.features, bytes).values.data,
                 to_size(chunk.gradient.stride) * bytes);
  for (Index first = 0; first < chunk.draws; first += rows_.width) {
    const auto rest_of = [first](const kernels::Batch& batch, std::size_t size) {
      return batch ? kernels::Batch{{batch.values.as<char>() + to_size(first) * size}, batch.stride}
                   : batch;
    };
    kernels::GroupedRows rows = rows_;
    rows.count = finish_.draws = std::min(rows.width, chunk.draws - first);
    rows.deviation = finish_.deviation = rest_of(chunk.deviation, bytes);
    if (moments_) rows.moments = rest_of(moments_->batch(), sizeof(double));
    if (!chunk.gradient) rows.sums.per_split = 1;
    run_crews(rows);
    add_splits(backend, rows.sums);
    finish_.sums = rows.sums;
    finish_.log_weights = chunk.log_weights + first;
    finish_.gradient = rest_of(chunk.gradient, bytes);
    backend.run(finish_);
  }
}

}  // namespace cuelbo::detail
