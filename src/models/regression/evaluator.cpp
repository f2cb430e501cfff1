#include <algorithm>
#include <cmath>
#include <optional>

#include "models/regression/local_rows.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {
namespace {

class RegressionEvaluator final : public Evaluator {
 public:
  RegressionEvaluator(const Regression& r, Backend& backend)
      : r_(r), resident_(backend), design_(backend.share(r.design)) {
    all_.design = static_cast<double*>(design_.get());
    all_.shift = resident_.copy_of<double>(r.shift);
    all_.working_design =
        backend.single() ? resident_.reals(r.design) : kernels::Reals{all_.design};
    all_.observed = resident_.reals(r.observed);

    rows_.kernel = r.kernel->compiled;
    rows_.features = r.features;
    rows_.centred = resident_.reals(r.rows);
    finish_ = place_finish(r, resident_);
  }

  void prepare(Workspace& workspace, const Evaluation& e) override {
    Backend& backend = workspace.backend();
    const kernels::RowData data = e.rows.empty() ? all_ : gather(workspace, e.rows);
    rows_.rows = e.rows.empty() ? r_.rows : size_of(e.rows);
    rows_.design = data.working_design;
    rows_.observed = data.observed;
    backend.run(kernels::CentreRows{{rows_.rows, r_.features},
                                    data.design,
                                    data.shift,
                                    workspace.copy_of(e.centre),
                                    rows_.centred});
    prior_ = expand_priors(r_, workspace, e.centre, finish_);
    finish_.weight = e.likelihood_weight;
    finish_.row_weight = static_cast<double>(r_.rows) / static_cast<double>(rows_.rows);
    for (Index k = 0; k < r_.extras(); ++k) rows_.extras[k] = std::exp(finish_.log_extras[k]);

    local_.reset();
    if (!e.local_scale.empty()) local_.emplace(r_, workspace, e);
    kernels::RowSums& sums = rows_.sums;
    sums.stride = Workspace::stride_for(e.capacity);
    sums.splits = local_ ? 1 : backend.row_splits(rows_.rows, r_.features, e.capacity);
    sums.per_split = e.gradient ? 1 + r_.features + r_.extras() : 1;
    sums.data = workspace.zeros<double>(sums.splits * sums.per_split * sums.stride);
    finish_.sums = sums;
  }

  void evaluate(const Chunk& chunk) override {
    Backend& backend = resident_.backend();
    add_normal(backend, prior_, chunk);

    rows_.draws = finish_.draws = chunk.draws;
    rows_.deviation = finish_.deviation = chunk.deviation;
    kernels::RegressionRows rows = rows_;
    if (local_) {
      local_->run(rows, chunk.first);
    } else {
      if (!chunk.gradient) rows.sums.per_split = 1;
      backend.run(rows);
    }
    add_splits(backend, rows.sums);

    finish_.log_weights = chunk.log_weights;
    finish_.log_likelihoods = chunk.log_likelihoods;
    finish_.gradient = chunk.gradient;
    backend.run(finish_);
  }

  [[nodiscard]] DenseGradient local_gradient() const override {
    return local_ ? local_->gradient() : DenseGradient{};
  }

 private:
  kernels::RowData gather(Workspace& workspace, std::span<const Index> chosen) const {
    const Index count = size_of(chosen);
    const kernels::RowData batch{workspace.array<double>(count * r_.features),
                                 workspace.array<double>(count),
                                 workspace.reals(count * r_.features), workspace.reals(2 * count)};
    workspace.backend().run(
        kernels::GatherRows{{count, r_.features}, workspace.copy_of(chosen), all_, batch});
    return batch;
  }

  const Regression& r_;
  Workspace resident_;
  Buffer design_;
  kernels::RowData all_;
  kernels::NormalDensity prior_;
  kernels::RegressionRows rows_;
  kernels::FinishRegression finish_;
  std::optional<LocalSum> local_;
};

}  // namespace

kernels::FinishRegression place_finish(const Regression& r, Workspace& resident) {
  kernels::FinishRegression finish;
  finish.kernel = r.kernel->compiled;
  finish.rows = r.features;
  finish.constant = r.constant;
  finish.extra_priors = r.extra_priors;
  finish.other_count = size_of(r.other_priors);
  if (finish.other_count > 0)
    finish.other_priors = resident.copy_of<kernels::CoefficientPrior>(r.other_priors);
  finish.counts = r.tabulated();
  if (!r.counts.empty()) {
    finish.counts.values = resident.copy_of<double>(r.counts);
    finish.counts.repeats = resident.copy_of<double>(r.repeats);
  }
  return finish;
}

kernels::NormalDensity expand_priors(const Regression& r, Workspace& workspace,
                                     std::span<const double> centre,
                                     kernels::FinishRegression& finish) {
  std::ranges::copy(centre.last(to_size(r.extras())), finish.log_extras.items);
  if (r.other_priors.empty()) return expand_normal(workspace, r.prior_mean, r.prior_sd, centre);
  finish.centre = workspace.copy_of(centre);
  std::vector<double> sds = r.prior_sd;
  for (const kernels::CoefficientPrior& other : r.other_priors)
    sds[to_size(other.column)] = kernels::kInfinity;
  return expand_normal(workspace, r.prior_mean, sds, centre);
}

void add_splits(Backend& backend, const kernels::RowSums& sums) {
  constexpr Index kMostAtOnce = 96;
  const Index size = sums.per_split * sums.stride;
  for (Index splits = sums.splits; splits > 1;) {
    const Index left = kernels::ceil_div(splits, kMostAtOnce);
    backend.run(kernels::AddSplits{{left * size, splits / left}, sums.data, splits * size});
    splits = left;
  }
}

std::unique_ptr<Evaluator> bind_regression(const Regression& regression, Backend& backend) {
  return std::make_unique<RegressionEvaluator>(regression, backend);
}

}  // namespace cuelbo::detail
