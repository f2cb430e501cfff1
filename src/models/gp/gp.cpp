// gp(y ~ x): its options and priors, its evidence, and its predictions.
#include <fmt/format.h>

#include <array>
#include <numbers>

#include "base/require.hpp"
#include "base/text.hpp"
#include "formula/given_priors.hpp"
#include "formula/likelihood_traits.hpp"
#include "infer/report.hpp"
#include "models/common/source.hpp"
#include "models/gp/hyper_integral.hpp"
#include "models/gp/hyper_search.hpp"
#include "models/gp/process_bands.hpp"
#include "models/regression/priors.hpp"

namespace cuelbo::detail {
namespace {

/// In the order of Correlation.
constexpr auto kKernels =
    std::to_array<std::string_view>({"squared_exponential", "matern12", "matern32", "matern52"});
constexpr Index kMostInducing = 2048;
constexpr Index kMostInputs = 64;

struct ProcessSpec {
  ProcessData data;
  HyperSpace space;
  std::optional<Index> inducing;
  Formula formula;
  double level = 0;  ///< The intercept's prior mean.
  std::vector<double> offsets;
  Table labels;
  std::vector<StatedPrior> stated_priors{};
};

/// The rows' own labels, and then the inputs in their own units.
Table label_inputs(const Source& source) {
  Table raw;
  for (const Expression& e : source.formula.terms.variables)
    raw.add_numbers(label_of(e), evaluate_numbers(e, source.table, source.rows));
  return with_labels(source.labels(), raw);
}

class ProcessModel final : public OwnForm {
 public:
  ProcessModel(ModelInfo info, ProcessSpec spec) : OwnForm(std::move(info)), s_(std::move(spec)) {}

  [[nodiscard]] bool predicts() const override { return true; }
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

  [[nodiscard]] std::optional<Fit> fit_itself(Session& session, const Model& model,
                                              const FitOptions& options) const override {
    refuse_choices_of_q(model, options);
    const std::optional<NewRows> fresh =
        options.predict ? std::optional(read_new_rows(options.predict->data())) : std::nullopt;
    const Backend::InDouble precision(session.backend());
    ProcessLadder ladder(session, s_.data, s_.inducing, s_.space.dim() > 0);
    Fit fit{info(), no_approximation()};
    const HyperPosterior posterior = s_.space.dim() > 0 ? integrate(session, ladder, options, fit)
                                                        : fit_given(session, ladder, options, fit);
    add_common_warnings(fit);
    allow_for_slack(ladder, posterior.slack, fit);
    fall_back_if_unreliable(fit);
    const auto table = [&](const NewRows& rows) {
      return predictions({ladder.process(), posterior.draws, s_.space.dim() > 0, rows.inputs}, rows,
                         band_sds(options));
    };
    if (fresh) fit.tables.push_back({"predictions", table(*fresh)});
    fit.tables.push_back({"rows", table({s_.data.inputs, s_.offsets, s_.labels})});
    return fit;
  }

 private:
  struct NewRows {
    RowMatrix inputs;
    std::vector<double> offsets;
    Table labels;
  };

  HyperPosterior integrate(Session& session, ProcessLadder& ladder, const FitOptions& options,
                           Fit& fit) const {
    std::vector<WeightedNormal> modes =
        find_modes(ladder, s_.space, has_identity_link(s_.data.rows.name), options, fit);
    session.begin("estimating the evidence");
    HyperPosterior posterior =
        integrate_hyperparameters(ladder, s_.space, std::move(modes), options, fit);
    fit.notes.push_back(fmt::format(
        "The hyperparameters are integrated, and the bands allow for them. Given them, {}.",
        ladder.is_exact() ? "the process is exact"
                          : fmt::format("the process has {} inducing points", ladder.points())));
    const auto is_flat = [&](const Hyperparameters& h) {
      return h.signal_sd < 0.1 * s_.space.values[s_.space.inputs()];
    };
    if (!ladder.has_every_input() &&
        2 * std::ranges::count_if(posterior.draws, is_flat) > size_of(posterior.draws)) {
      fit.warnings.emplace_back(
          "The process is nearly flat. If the function has more cycles than a third of the "
          "inducing points, give more of them, and a lengthscale.");
    }
    return posterior;
  }

  HyperPosterior fit_given(Session& session, ProcessLadder& ladder, const FitOptions& options,
                           Fit& fit) const {
    const Hyperparameters h = s_.space.at(Vector());
    SparseProcess& process = ladder.sparse();
    for (Index rung = 0; rung == 0 || (rung <= ladder.top() && process.slack() > kSmallSlack);
         ++rung) {
      fit.trace = {ladder.use(rung).fit(h)};
      fit.bounds.push_back({fmt::format("{} inducing points", ladder.points()), fit.trace.back()});
    }
    if (!process.settled()) fit.stop = Stop::stalled;
    set_elbo(fit, exactly(fit.trace.back()));
    const Index points = ladder.points();
    if (s_.data.rows.name == Likelihood::gaussian) {
      fit.log_evidence = exact_evidence(fit.elbo.value);
      fit.notes.push_back(
          fmt::format("The ELBO is the collapsed bound, with {} inducing points.", points));
    } else {
      session.begin("estimating the evidence");
      Random random(options.seed);
      const Budget budget(
          static_cast<double>(s_.data.rows.rows * (points + 400) + 20 * points * points), options);
      fit.elbo = fit.objective = report_weights(
          session, fit, [&](Index count) { return process.draw_weights(h, count, random); }, budget,
          options.k, process.slack() < kHarmlessSlack);
      fit.notes.push_back(
          fmt::format("The ELBO is from draws of the {} inducing values. The bounds beside it are "
                      "by quadrature.",
                      points));
    }
    fit.warnings.emplace_back(
        "The hyperparameters are given, not integrated, so this evidence is flattered if they "
        "were chosen to suit the data.");
    return {.draws = {h}, .slack = process.slack()};
  }

  static void allow_for_slack(const ProcessLadder& ladder, double slack, Fit& fit) {
    if (slack < kHarmlessSlack) {
      // The whole divergence from the sparse q is about twice its slack (Burt et al. 2019).
      fit.log_evidence.standard_error = std::hypot(fit.log_evidence.standard_error, 2 * slack);
    } else if (ladder.has_every_input()) {
      fall_back_on_bound(fit, "The noise is so small beside the signal that rounding hides it");
    } else {
      fall_back_on_bound(
          fit,
          fmt::format("With more inducing points the ELBO could gain {:.2g} nat or more", slack));
    }
  }

  [[nodiscard]] NewRows read_new_rows(const TableData& table) const {
    return for_option(kInNewRows, [&] {
      const Design& design = *info().design;
      const Rows rows = design.new_rows(table);
      std::vector<double> inputs = design.encode(table, rows);
      for (double& x : inputs) x = std::clamp(x, -1e100, 1e100);
      return NewRows{.inputs = as_columns(inputs, size_of(design.columns)),
                     .offsets = design.offset(table, rows),
                     .labels = label_inputs({s_.formula, table, rows})};
    });
  }

  [[nodiscard]] double response_mean(double predictor) const {
    const Likelihood name = s_.data.rows.name;
    if (name == Likelihood::logistic) return 1 / (1 + std::exp(-predictor));
    if (name == Likelihood::probit) return std::erfc(-predictor / std::numbers::sqrt2) / 2;
    return has_identity_link(name) ? predictor : std::exp(std::min(predictor, 700.0));
  }

  [[nodiscard]] Table predictions(const ProcessBands& bands, const NewRows& rows,
                                  double band) const {
    const auto shifted = [&](Vector f) {
      f.array() += s_.level;
      if (!rows.offsets.empty()) f += as_vector(rows.offsets);
      return f;
    };
    const auto linked = [&](const Vector& f) {
      return flatten(shifted(f).unaryExpr([this](double own) { return response_mean(own); }));
    };
    Table results;
    results.add_numbers("fitted", linked(bands.mean()))
        .add_numbers("low", linked(bands.quantile(-band, false)))
        .add_numbers("high", linked(bands.quantile(band, false)));
    if (s_.data.rows.name == Likelihood::gaussian) {
      results.add_numbers("y_low", linked(bands.quantile(-band, true)))
          .add_numbers("y_high", linked(bands.quantile(band, true)));
    }
    results.add_numbers("f", flatten(shifted(bands.mean())))
        .add_numbers("f_sd", flatten(bands.sd()));
    return with_labels(rows.labels, results);
  }

  ProcessSpec s_;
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
  const bool has_scale = has_identity_link(spec.likelihood);
  if (source.has("noise_sd") && !has_scale)
    source.fail("noise_sd", "only the gaussian and student likelihoods have a noise_sd");
  HyperSpace& space = s.space;
  space.values = Vector::Ones(inputs + 2);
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
  if (has_scale) {
    read_sd(inputs + 1, "noise_sd", spec.spread, spec.spread / 2);
  } else if (s.data.rows.has_dispersion) {
    const Prior prior = default_shape_prior(spec);
    integrate({.place = inputs + 1, .name = spec.info.parameters.back().name, .prior = prior}, 2);
  }
}

/// Each input is standardised. The intercept is part of the process, so it has no column.
Design standardise_inputs(const Source& source) {
  Terms terms = source.formula.terms;
  terms.intercept = false;
  Design design = numeric_design(terms);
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
  level_alone.terms = {{}, {}, source.formula.terms.offsets};
  level_alone.call.priors.clear();
  RegressionSpec spec = specify_regression(level_alone, source.table, source.rows);
  if (has_identity_link(spec.likelihood) && !source.has("noise_sd"))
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
  if (spec.likelihood == Likelihood::gaussian) {
    s.data.centred = as_vector(spec.response).array() - s.level;
    if (!spec.offset.empty()) s.data.centred -= as_vector(spec.offset);
  }
  s.data.rows = make_kernel_form(spec);
  for (double& shift : s.data.rows.shift) shift += s.level;
  read_hyperparameters(source, given, spec, s, info);
  given.refuse_unknown();
  return Model(std::make_shared<ProcessModel>(std::move(info), std::move(s)));
}

}  // namespace cuelbo::detail
