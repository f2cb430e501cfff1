// Regressions with (1 | g): their options, their data and their priors.
#include <fmt/format.h>
#include <numeric>

#include "models/common/source.hpp"
#include "models/groups/effects.hpp"
#include "models/groups/group_rows.hpp"
#include "models/groups/joint.hpp"
#include "models/regression/lowering.hpp"
#include "models/regression/priors.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kMostGroups = 1 << 20;

class GroupedModel final : public Target, public LocalLatents, public Pointwise {
 public:
  /// `order` is as for visit_group.
  GroupedModel(ModelInfo own, std::shared_ptr<const Grouped> data, const EffectsOptions& options,
               ObservedRows seen = {}, std::vector<Index> order = {})
      : Target(std::move(own)),
        data_(std::move(data)),
        options_(options),
        integrated_(marginalise_effects(info(), data_, {.nodes = nodes()})),
        seen_(std::move(seen)),
        order_(std::move(order)) {}

  /// A normal q of the effects is part of a fit, and only the fit has it.
  [[nodiscard]] const Density* density() const override {
    const bool integrates =
        options_.form.value_or(kernels::Effects::integrated) == kernels::Effects::integrated;
    return integrates ? &density_of(integrated_) : nullptr;
  }
  [[nodiscard]] std::unique_ptr<LocalQ> localise(const Job& job) const override {
    return integrate_effects(job, data_, options_);
  }
  [[nodiscard]] std::vector<OptionGroup> options() const override { return {OptionGroup::family}; }
  [[nodiscard]] Workload fit_workload(const FitOptions& options) const override {
    return integrated_.target()->fit_workload(options);
  }

  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override {
    return data_->rows.stated_priors;
  }
  [[nodiscard]] std::optional<Model> under_vague_priors() const override {
    auto wide = std::make_shared<Grouped>(*data_);
    wide->rows = data_->rows.under_wide_priors();
    // Four times the defaults, so that draws stay near a mode even where the data set no bound.
    for (double& sd : wide->rows.prior_sd) sd *= 4 / kWideFactor;
    wide->tau_prior = make_prior("half_cauchy", {data_->spread});
    return marginalise_effects(info(), wide, {.nodes = std::min(nodes(), kNodeCounts[1])});
  }

  [[nodiscard]] std::vector<NamedDensity> priors() const override {
    std::vector<NamedDensity> all = list_priors(data_->rows, info());
    if (!all.empty())
      all.insert(all.begin() + data_->rows.features, {"tau", data_->tau_prior.density, kAboveZero});
    return all;
  }
  [[nodiscard]] std::optional<Model> with_priors(
      std::span<const kernels::PriorDensity> priors) const override {
    Grouped changed = *data_;
    changed.rows = replace_priors(std::move(changed.rows), priors);
    changed.tau_prior.density = priors[to_size(changed.rows.features)];
    return made_of(std::move(changed));
  }

  [[nodiscard]] std::shared_ptr<const Predictive> predictive(
      const WeightedSample& sample) const override {
    return std::make_shared<const Predictive>(summarise_groups(*data_, sample));
  }

  [[nodiscard]] const Pointwise* pointwise() const override {
    return order_.empty() ? nullptr : this;
  }
  [[nodiscard]] const ObservedRows& observed() const override { return seen_; }
  [[nodiscard]] double terms_per_row() const override { return kTermsPerGroupedRow; }
  [[nodiscard]] Index blocks() const override { return data_->groups(); }
  void visit(Index block, const Matrix& unknowns, const UseRow& use) const override {
    visit_group(*data_, seen_, order_, block, unknowns, use);
  }
  [[nodiscard]] std::optional<Model> without_row(Index row) const override {
    // Only the joint form has a g-prior.
    if (order_.size() < 2 || data_->rows.g_prior) return {};
    return made_of(drop_grouped_row(*data_, std::ranges::find(order_, row) - order_.begin(),
                                    constant_of(data_->rows, seen_, row)));
  }

 private:
  /// For its evidence alone.
  [[nodiscard]] Model made_of(Grouped data) const {
    return Model(std::make_shared<GroupedModel>(
        info(), std::make_shared<const Grouped>(std::move(data)),
        EffectsOptions{.form = kernels::Effects::integrated, .nodes = options_.nodes}));
  }

  [[nodiscard]] Index nodes() const { return default_nodes(*data_, options_, 25); }

  std::shared_ptr<const Grouped> data_;
  EffectsOptions options_;
  Model integrated_;
  ObservedRows seen_;
  std::vector<Index> order_;
};

/// Puts the rows of each group together, and returns where each group starts.
std::vector<Index> sort_by_group(RegressionSpec& spec, const Factor& groups) {
  std::vector<Index> starts{0};
  for (const std::size_t count : groups.counts())
    starts.push_back(starts.back() + static_cast<Index>(count));
  for (std::vector<double>* values : {&spec.design, &spec.response, &spec.offset, &spec.trials}) {
    const Index width = size_of(*values) / size_of(groups.codes);
    std::vector<double> sorted(values->size());
    std::vector<Index> next = starts;
    for (Index row = 0; row < size_of(groups.codes); ++row) {
      std::copy_n(values->begin() + row * width, width,
                  sorted.begin() + width * next[groups.codes[to_size(row)]]++);
    }
    *values = std::move(sorted);
  }
  return starts;
}

/// The fast path, whose kernel takes the effects out.
Model make_fused_model(RegressionSpec spec, const Factor& groups, const EffectsOptions& options) {
  auto data = std::make_shared<Grouped>();
  data->label = spec.info.design->groups[0].label();
  ObservedRows seen = observed_rows(spec);
  std::vector<Index> order(groups.codes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index row) { return groups.codes[to_size(row)]; });
  data->group_rows = sort_by_group(spec, groups);
  data->levels = groups.levels;
  data->tau_prior = spec.tau_prior.value();
  data->spread = spec.spread;
  ModelInfo info = std::move(spec.info);
  data->rows = make_kernel_form(spec);
  info.priors = {fmt::format("Normal(0, tau) for the effect of each of the {} levels of {}",
                             data->groups(), data->label)};
  return Model(std::make_shared<GroupedModel>(std::move(info), data, options, std::move(seen),
                                              std::move(order)));
}

}  // namespace

Model make_grouped_model(const Source& source) {
  std::vector<std::string_view> forms(kEffects.begin(), kEffects.end());
  forms.emplace_back("joint");
  const std::optional<std::size_t> chosen = source.choice("effects", forms);
  const std::optional<Index> nodes = source.count("nodes", 3, kNodeCounts.back());
  // The kernel needs each coefficient to have a prior of its own.
  const bool g_prior = source.formula.call.g_prior;
  const bool joint = chosen ? *chosen == kEffects.size() : g_prior;
  if (g_prior && !joint) source.fail("effects", "effects can only be joint under prior=g");
  if (joint && nodes) source.fail("nodes", "nodes has no use when the effects are joint");

  RegressionSpec spec = specify_regression(source.formula, source.table, source.rows);
  const Predictor& column = spec.info.design->groups[0].factors[0];
  const Factor groups{.codes = column.codes(source.table, source.rows), .levels = column.levels};
  if (size_of(groups.levels) > kMostGroups || spec.features > 2046) {
    throw InputError(
        fmt::format("(1 | g) takes up to {} groups and 2046 coefficients, not {} and {}",
                    kMostGroups, groups.levels.size(), spec.features));
  }
  spec.info.parameters.insert(
      spec.info.parameters.begin() + static_cast<Index>(spec.features),
      {.name = "tau", .prior = spec.tau_prior.value().text, .positive = true});
  if (groups.levels.size() == groups.codes.size()) {
    spec.info.warnings.push_back(fmt::format(
        "every level of {} has one row, so tau is hard to tell from the rows' own noise",
        label_of(column.expression)));
  }
  if (joint) {
    Model graph = lower_regression(spec, groups.codes);
    return make_joint_model(std::move(graph), make_fused_model(std::move(spec), groups, {}));
  }
  const auto form = chosen ? std::optional(static_cast<kernels::Effects>(*chosen)) : std::nullopt;
  return make_fused_model(std::move(spec), groups, {.form = form, .nodes = nodes});
}

}  // namespace cuelbo::detail
