// gp(y ~ x): its options, its data and its priors.
#include <fmt/format.h>

#include <array>

#include "base/text.hpp"
#include "formula/bases.hpp"
#include "formula/given_priors.hpp"
#include "formula/likelihood_traits.hpp"
#include "formula/tokens.hpp"
#include "models/gp/process_q.hpp"
#include "models/regression/priors.hpp"

namespace cuelbo::detail {
namespace {

/// In the order of Correlation.
constexpr auto kKernels =
    std::to_array<std::string_view>({"squared_exponential", "matern12", "matern32", "matern52"});

constexpr Index kMostInputs = 64;

class ProcessModel : public Target {
 public:
  ProcessModel(ModelInfo info, ProcessSpec spec) : Target(std::move(info)), s_(std::move(spec)) {}

  [[nodiscard]] std::vector<OptionGroup> options() const override { return {OptionGroup::predict}; }
  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override { return s_.stated_priors; }
  [[nodiscard]] Workload fit_workload(const FitOptions& /*options*/) const override {
    constexpr double kTypicalPoints = 64;
    const auto rows = static_cast<double>(s_.data.rows.rows);
    const double points = s_.inducing ? static_cast<double>(*s_.inducing) : kTypicalPoints;
    const double passes = s_.space.dim() > 0 ? 2000 : 20;
    const Workload pass{.operations = 3 * rows * points * points,
                        .span = 30 * points,
                        .bytes = 8 * static_cast<double>(s_.data.inputs.size()),
                        .in_double = true};
    return pass.times(passes, passes);
  }

 protected:
  ProcessSpec s_;
};

class GivenProcessModel final : public ProcessModel, public Conjugate {
 public:
  using ProcessModel::ProcessModel;
  [[nodiscard]] std::unique_ptr<FactorisedQ> factorise(const Job& job) const override {
    return process_given_hyperparameters(job, s_);
  }
};

class IntegratedProcessModel final : public ProcessModel, public LatentField<FieldQ> {
 public:
  using ProcessModel::ProcessModel;
  [[nodiscard]] std::unique_ptr<FieldQ> field(const Job& job) const override {
    return process_given_unknowns(job, s_);
  }
};

void read_intercept(GivenPriors& given, const RegressionSpec& spec, ProcessSpec& s,
                    ModelInfo& info) {
  const std::optional<Prior> prior = given.take("(Intercept)", kAnyNumber);
  if (prior && prior->density.form != kernels::PriorDensity::Form::normal)
    throw InputError("a gp's Intercept is part of the process, so its prior must be normal");
  s.level = prior ? prior->density.location : spec.prior_mean[0];
  s.data.intercept_sd = prior ? 1 / prior->density.rate : spec.prior_sd[0];
  info.priors.push_back((prior ? prior->text : spec.info.parameters[0].prior) +
                        " for its constant mean");
}

void read_hyperparameters(const Source& source, GivenPriors& given, const RegressionSpec& spec,
                          ProcessSpec& s, ModelInfo& info) {
  // Two sds reach from a twentieth of an input's spread to twenty times it.
  constexpr double kLogLengthSd = 1.5;
  const Index inputs = s.data.inputs.rows();
  const bool has_scale = traits_of(spec.likelihood).has_scale();
  if (source.has("noise_sd") && !has_scale) {
    source.fail("noise_sd", fmt::format("only the {} likelihoods have a noise_sd",
                                        likelihoods_that(&LikelihoodTraits::has_scale)));
  }
  HyperSpace& space = s.space;
  space.values = Vector::Ones(inputs + 1 + kernels::kMostExtras);
  const auto integrate = [&](FreeHyperparameter own, double guess) {
    if (const std::optional<Prior> prior = given.take_within(own.name, kAboveZero)) {
      own.prior = *prior;
      s.stated_priors.push_back({.name = own.name, .prior = *prior});
    }
    info.priors.push_back(fmt::format("{} for {}", own.prior.text, own.name));
    space.values[own.place] = guess;
    space.free.push_back(std::move(own));
  };
  const auto read_sd = [&](Index place, const std::string& name, double size, double guess) {
    if (const std::optional<double> value = source.number(name, 1e-100, 1e100)) {
      space.values[place] = *value;
    } else {
      const Prior prior = make_prior("half_normal", {kPriorWidth * size});
      integrate({.place = place, .name = name, .prior = prior}, guess);
    }
  };

  const auto lengths = source.numbers("lengthscale", {1, inputs}, 1e-100, 1e100);
  const std::optional<Prior> of_lengths =
      lengths ? std::nullopt : given.take_within("lengthscale", kAboveZero);
  for (Index j = 0; j < inputs; ++j) {
    const DesignColumn& column = info.design->columns[to_size(j)];
    const double unit = column.scale;
    if (lengths) {
      space.values[j] = (*lengths)[to_size(j) % lengths->size()] / unit;
      continue;
    }
    // Distances grow as the root of the number of inputs.
    const double typical = std::sqrt(inputs);
    const std::string name = fmt::format("lengthscale[{}]", column.name);
    const Prior prior =
        of_lengths.value_or(make_prior("log_normal", {std::log(typical * unit), kLogLengthSd}));
    integrate({.place = j, .name = name, .prior = prior, .unit = unit}, typical);
  }
  // With no intercept, the process itself must reach the response's level.
  const double size =
      source.formula.terms.intercept ? spec.spread : std::hypot(spec.spread, spec.level);
  read_sd(inputs, "signal_sd", size, size);
  for (Index place = inputs; const Extra& extra : traits_of(spec.likelihood).extras) {
    if (extra.role == Extra::Role::scale) {
      read_sd(++place, "noise_sd", spec.spread, spec.spread / 2);
    } else {
      const Prior prior = default_prior(extra, response_scale(spec));
      integrate({.place = ++place, .name = extra.name, .prior = prior}, 2);
    }
  }
}

/// Each input is standardised. The intercept is part of the process, so it has no column.
Design standardise_inputs(const Source& source) {
  Terms terms = source.formula.terms;
  terms.intercept = false;
  for (const Expression& own : terms.variables) {
    if (is_basis(own))
      fail_at(source.formula.call.text, own.offset,
              "a gp finds its own curves, so it takes no basis");
  }
  Design design = numeric_design(terms, &source.table, source.rows);
  for (std::size_t j = 0; j < design.columns.size(); ++j) {
    DesignColumn& column = design.columns[j];
    const Moments moments = varying_moments(
        evaluate_numbers(terms.variables[j], source.table, source.rows), column.name);
    column.centre = moments.mean;
    column.scale = moments.sd;
  }
  return design;
}

}  // namespace

Model make_process_model(const Source& source) {
  const Index inputs = size_of(source.plain_variables(/*takes_offsets=*/true));
  if (inputs == 0 || inputs > kMostInputs)
    throw InputError(fmt::format("a gp takes 1 to {} inputs, not {}", kMostInputs, inputs));
  Formula level_alone = source.formula;
  level_alone.terms = Terms();
  level_alone.terms.offsets = source.formula.terms.offsets;
  level_alone.call.priors.clear();
  RegressionSpec spec = specify_regression(level_alone, source.table, source.rows);
  if (traits_of(spec.likelihood).has_scale() && !source.has("noise_sd"))
    varying_moments(spec.response, source.formula.call.response_text);
  ModelInfo info{spec.info.call, spec.info.observations, {}, {}};
  const std::size_t kernel = source.choice("kernel", kKernels).value_or(0);
  ProcessData data;
  data.kind = static_cast<kernels::Correlation>(kernel);
  info.design = std::make_shared<const Design>(standardise_inputs(source));
  data.inputs = as_columns(info.design->encode(source.table, source.rows), inputs);
  HyperSpace space;
  ProcessSpec s{.data = std::move(data),
                .space = std::move(space),
                .inducing = source.count("inducing", 1, kMostInducing),
                .formula = source.formula,
                .offsets = spec.offset,
                .labels = label_inputs(source)};
  info.priors = {fmt::format("a {} process for f", kKernels[kernel])};
  GivenPriors given(source.formula.call.priors);
  if (source.formula.terms.intercept) read_intercept(given, spec, s, info);
  if (const LikelihoodTraits& traits = traits_of(spec.likelihood); traits.has_normal_errors()) {
    s.data.centred = as_vector(traits.transformed(spec.response)).array() - s.level;
    if (!spec.offset.empty()) s.data.centred -= as_vector(spec.offset);
  }
  s.data.rows = make_kernel_form(spec);
  for (double& shift : s.data.rows.shift) shift += s.level;
  read_hyperparameters(source, given, spec, s, info);
  given.refuse_unknown();
  if (s.space.dim() == 0)
    return Model(std::make_shared<GivenProcessModel>(std::move(info), std::move(s)));
  return Model(std::make_shared<IntegratedProcessModel>(std::move(info), std::move(s)));
}

}  // namespace cuelbo::detail
