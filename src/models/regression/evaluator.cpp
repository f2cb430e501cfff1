#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <utility>

#include "base/memory_limit.hpp"
#include "models/regression/coded_products.hpp"
#include "models/regression/local_rows.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {
namespace {

class RegressionEvaluator final : public Evaluator {
 public:
  RegressionEvaluator(const Regression& r, Backend& backend) : r_(r), resident_(backend) {
    observed_ = backend.single() ? Buffer() : backend.share(r.observed);
    all_.observed = observed_ ? kernels::Reals{observed_.get()} : resident_.reals(r.observed);
    if (r.coded.empty()) {
      place_design(r);
    } else {
      place_codes();
    }
    rows_.kernel = r.kernel->compiled;
    rows_.features = r.features;
    rows_.centred = resident_.reals(r.rows);
    finish_ = place_finish(r, resident_);
  }

  void prepare(Workspace& workspace, const Evaluation& e) override {
    Backend& backend = workspace.backend();
    // The stages for minibatches and for local noise read whole rows.
    uses_codes_ = !r_.coded.empty() && e.rows.empty() && e.local_scale.empty();
    if (!r_.coded.empty() && !e.local_scale.empty() && !decoded_) place_design(decode());
    const kernels::RowData data = e.rows.empty() ? all_ : gather(workspace, e.rows);
    rows_.rows = e.rows.empty() ? r_.rows : size_of(e.rows);
    rows_.design = data.working_design;
    rows_.observed = data.observed;
    if (uses_codes_) {
      workspace.put(rows_.centred, coded_predictors(r_, e.centre));
    } else {
      backend.run(kernels::CentreRows{{rows_.rows, r_.features},
                                      data.design,
                                      data.shift,
                                      workspace.copy_of(e.centre),
                                      rows_.centred});
    }
    prior_ = expand_priors(r_, workspace, e.centre, finish_);
    finish_.weight = e.likelihood_weight;
    finish_.row_weight = static_cast<double>(r_.rows) / static_cast<double>(rows_.rows);
    for (Index k = 0; k < r_.extras(); ++k) rows_.extras[k] = std::exp(finish_.log_extras[k]);

    local_.reset();
    if (!e.local_scale.empty()) local_.emplace(decoded_ ? *decoded_ : r_, workspace, e);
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
      backend.run(uses_codes_ ? kernels::Stage(with_codes(rows)) : kernels::Stage(rows));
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
  void place_design(const Regression& dense) {
    Backend& backend = resident_.backend();
    design_ = backend.share(dense.design);
    shift_ = backend.share(dense.shift);
    all_.design = static_cast<double*>(design_.get());
    all_.shift = static_cast<double*>(shift_.get());
    all_.working_design =
        backend.single() ? resident_.reals(dense.design) : kernels::Reals{all_.design};
  }

  void place_codes() {
    const CodedMatrix& x = r_.coded;
    std::vector<std::int32_t> places(x.places.size());
    std::vector<double> excesses(x.places.size());
    for (std::size_t row = 0; row < x.rows(); ++row) {
      std::size_t entry = row * x.width;
      x.for_each_excess(row, [&](std::int32_t place, double excess) {
        places[entry] = place;
        excesses[entry++] = excess;
      });
    }
    codes_.common = resident_.reals(x.common);
    codes_.width = static_cast<Index>(x.width);
    codes_.places = resident_.copy_of<std::int32_t>(places);
    codes_.excesses = resident_.reals(excesses);
  }

  const Regression& decode() {
    require_memory(to_size(r_.rows * r_.features), "the design, with a column for each level");
    Regression& dense = decoded_.emplace(r_);
    dense.design = std::exchange(dense.coded, {}).band(0, to_size(r_.rows));
    return dense;
  }

  [[nodiscard]] kernels::CodedRows with_codes(const kernels::RegressionRows& rows) const {
    kernels::CodedRows stage = codes_;
    stage.regression = rows;
    stage.draws = rows.sums.splits * rows.sums.stride;
    stage.rows = rows.rows / rows.sums.splits * stage.width;
    return stage;
  }

  kernels::RowData decode_rows(Workspace& workspace, std::span<const Index> chosen) const {
    std::vector<double> design;
    std::vector<double> shift;
    std::vector<double> observed;
    for (const Index row : chosen) {
      std::ranges::copy(r_.coded.band(to_size(row), 1), std::back_inserter(design));
      shift.push_back(r_.shift[to_size(row)]);
      std::copy_n(r_.observed.begin() + 2 * row, 2, std::back_inserter(observed));
    }
    return {workspace.copy_of<double>(design), workspace.copy_of<double>(shift),
            workspace.reals(design), workspace.reals(observed)};
  }

  kernels::RowData gather(Workspace& workspace, std::span<const Index> chosen) const {
    if (!r_.coded.empty()) return decode_rows(workspace, chosen);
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
  std::optional<Regression> decoded_;
  Buffer design_;
  Buffer shift_;
  Buffer observed_;
  kernels::CodedRows codes_;
  bool uses_codes_ = false;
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
