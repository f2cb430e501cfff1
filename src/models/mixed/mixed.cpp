// Regressions with any group terms and smooths, as a target.
#include <fmt/format.h>

#include "formula/standardize.hpp"
#include "models/general/general_graph.hpp"
#include "models/mixed/field_integral.hpp"
#include "models/mixed/held_out.hpp"
#include "models/mixed/mixed_q.hpp"
#include "models/mixed/scale_priors.hpp"
#include "models/regression/prior_widening.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kMostEffects = 1 << 20;
constexpr Index kMostScales = 128;

class MixedModel final : public Target, public LatentField<ScoredField>, public Pointwise {
 public:
  MixedModel(ModelInfo own, MixedData data, Priors vague, std::vector<StatedPrior> stated)
      : Target(std::move(own)),
        data_(std::move(data)),
        vague_(std::move(vague)),
        stated_(std::move(stated)) {
    data_.log_order = log_order_probability(*data_.law, data_.layout.coefficients, data_.priors);
  }

  [[nodiscard]] std::unique_ptr<ScoredField> field(const Job& job) const override {
    return effects_given_scales(job, data_);
  }
  [[nodiscard]] Workload fit_workload(const FitOptions& /*options*/) const override {
    constexpr double kUsualDraws = 10'000;
    const double rows = data_.is_normal() ? 0 : 1000 * static_cast<double>(data_.field->rows());
    return {.operations = kUsualDraws * (normal_cost(*data_.field) + rows),
            .need = Need{Device::cpu, "a mixed model's sparse algebra is the host's work",
                         /*has_no_kernel=*/true}};
  }

  [[nodiscard]] bool derives() const override { return true; }
  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws,
                                              std::span<const double> /*tuned*/) const override {
    Matrix values = as_columns(draws, dim());
    for (auto own : values.colwise()) own = data_.constrain(own);
    return flatten(values.transpose());
  }

  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override { return stated_; }
  [[nodiscard]] std::optional<Model> under_vague_priors() const override {
    return made_of(data_.rows, vague_);
  }
  [[nodiscard]] std::vector<NamedDensity> priors() const override { return data_.priors; }
  [[nodiscard]] Matrix prior_coordinates(Matrix unknowns) const override {
    return with_cuts(std::move(unknowns), *data_.law, data_.layout.coefficients);
  }
  [[nodiscard]] std::optional<Model> with_priors(
      std::span<const kernels::PriorDensity> densities) const override {
    return made_of(data_.rows, with_densities(data_.priors, densities));
  }

  [[nodiscard]] std::shared_ptr<const Predictive> predictive(
      const WeightedSample& /*sample*/) const override {
    return std::make_shared<const Predictive>(keep_law("mixed", data_.law->form));
  }

  [[nodiscard]] const Pointwise* pointwise() const override { return this; }
  [[nodiscard]] const ObservedRows& observed() const override { return data_.rows->seen; }
  [[nodiscard]] double terms_per_row() const override { return terms_per_held_out_row(data_); }
  [[nodiscard]] Index blocks() const override { return size_of(data_.rows->bands); }
  void visit(Index block, const Matrix& unknowns, const UseRow& use) const override {
    visit_band(data_, block, unknowns, use);
  }
  [[nodiscard]] std::optional<Model> without_row(Index row) const override {
    return made_of(
        std::make_shared<const RowBands>(*data_.law, *data_.field, observed().less_one_of(row)),
        data_.priors);
  }

 private:
  [[nodiscard]] Model made_of(std::shared_ptr<const RowBands> rows, Priors priors) const {
    MixedData changed = data_;
    changed.rows = std::move(rows);
    changed.priors = std::move(priors);
    return Model(std::make_shared<MixedModel>(info(), std::move(changed), vague_, stated_));
  }

  MixedData data_;
  Priors vague_;
  std::vector<StatedPrior> stated_;
};

void require_tractable(const GeneralRegression& r) {
  const EffectsLayout layout(r.design, r.rows.law->nuisances());
  if (layout.size - layout.dim > kMostEffects) {
    throw InputError(fmt::format("group terms take up to {} effects in all, and {} has {}",
                                 kMostEffects, r.info.call, layout.size - layout.dim));
  }
  if (layout.dim - layout.coefficients > kMostScales) {
    throw InputError(
        fmt::format("a model takes up to {} sds, correlations and cuts beside its groups, and {} "
                    "has {}; '||' in place of '|' leaves out the correlations",
                    kMostScales, r.info.call, layout.dim - layout.coefficients));
  }
}

TermColumns read_term(const Source& source, GeneralRegression& r, GroupDesign& group) {
  TermColumns term{group.codes(source.table, r.used), group.effects.encode(source.table, r.used)};
  const std::size_t width = group.effects.columns.size();
  std::vector<Moments> moments = column_moments(term.values, width, r.rows.seen.weights);
  require_finite_ranges(group.effects, moments);
  if (source.formula.call.standardize) standardize_effects(group, moments);
  group.effects.rescale(term.values);
  add_scales(r, group, moments);
  if (group.is_smooth()) return term;
  const bool is_centred =
      source.formula.call.standardize && group.effects.has_intercept() && width > 1;
  r.info.priors.push_back(fmt::format(
      "Normal for the effects of each of the {} levels of {}{}", group.size(), group.label(),
      is_centred ? ", whose sds and correlations take their priors on standardised columns" : ""));
  if (r.rows.law->traits.has_scale() && group.size() * width >= r.used.size() &&
      r.rows.seen.weights.empty()) {
    r.info.warnings.push_back(
        fmt::format("{} has as many effects as there are rows, so they are hard to tell from the "
                    "rows' own noise",
                    group.label()));
  }
  return term;
}

/// From the regression without its groups, whose noise they are then given a share of.
Vector choose_start(const GeneralRegression& r, const EffectsLayout& layout,
                    const std::vector<TermColumns>& terms) {
  Vector start = Vector::Zero(layout.dim);
  start.head(r.rows.dim()) =
      find_mode(r.rows.pick(pilot_rows(r.used.size(), to_size(r.rows.dim()))), r.vague_priors).mean;
  auto z = start.tail(layout.dim - layout.coefficients);
  const bool has_scale = r.rows.law->traits.has_scale();
  if (has_scale) z[0] -= 0.3;
  const double log_sd = has_scale ? z[0] : std::log(r.scale.spread / 2);
  for (std::size_t t = 0; const EffectTerm& term : layout.terms) {
    const auto columns = as_rows(terms[t++].values, term.width);
    for (Index j = 0; j < term.outputs * term.sds(); ++j) {
      const double size = term.group->is_smooth()
                              ? 1
                              : columns.col(j % term.sds()).blueNorm() / std::sqrt(columns.rows());
      z[term.scales_at(j / term.sds()) + j % term.sds()] = log_sd - std::log(size);
    }
  }
  return start;
}

}  // namespace

Model make_mixed_model(const Source& source) {
  GeneralRegression r = specify_general(source);
  require_tractable(r);
  std::vector<TermColumns> terms;
  terms.reserve(r.design.groups.size());
  for (GroupDesign& group : r.design.groups) terms.push_back(read_term(source, r, group));
  r.finish();
  const LawPointer& law = r.rows.law;
  const EffectsLayout layout(*r.info.design, law->nuisances());
  Vector start = choose_start(r, layout, terms);
  auto field = std::make_shared<const EffectsField>(r.rows, layout, std::move(terms));
  auto rows = std::make_shared<const RowBands>(*law, *field, std::move(r.rows.seen));
  MixedData data{r.info.design,       law, layout,          std::move(field), std::move(rows),
                 std::move(r.priors), 0,   std::move(start)};
  return Model(std::make_shared<MixedModel>(
      std::move(r.info), std::move(data), std::move(r.vague_priors), std::move(r.chooser.stated)));
}

}  // namespace cuelbo::detail
