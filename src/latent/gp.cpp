// gp(y ~ x): its options, the choice of inducing points and hyperparameters, and its predictions.
#include <fmt/format.h>

#include <array>
#include <numbers>

#include "fit/descend.hpp"
#include "fit/report.hpp"
#include "io/text.hpp"
#include "latent/source.hpp"
#include "latent/sparse_process.hpp"
#include "models/likelihood_traits.hpp"

namespace cuelbo::detail {
namespace {

/// In the order of Correlation.
constexpr auto kKernels =
    std::to_array<std::string_view>({"squared_exponential", "matern12", "matern32", "matern52"});
constexpr Index kMostInducing = 2048;
constexpr Index kMostInputs = 64;
/// In nats: the slack at which no more points are added, and that which still leaves the evidence.
constexpr double kSmallSlack = 0.005;
constexpr double kHarmlessSlack = 0.05;

/// The lengthscales, the signal's sd and any dispersion. Each is given, or is tuned about a guess.
struct HyperSpace {
  Vector guesses;
  Vector units;  ///< That turn them into the data's own.
  std::vector<Index> tuned;
  Index inputs = 0;

  /// Within a factor of e^9 of the guess, where the ELBO of data with no noise would have no
  /// maximum.
  [[nodiscard]] Vector values(const Vector& x) const {
    Vector all = guesses;
    all(tuned).array() *= (9 * (x.array() / 9).tanh()).exp();
    return all;
  }
  [[nodiscard]] Hyperparameters at(const Vector& x) const {
    const Vector all = values(x);
    return {all.head(inputs), all[inputs], all[inputs + 1]};
  }
};

struct ProcessSpec {
  ProcessData data;
  HyperSpace space;
  std::optional<Index> inducing;
  Formula formula;
  std::vector<Moments> scaling;
  double level = 0;  ///< The intercept's prior mean.
  std::vector<double> offsets;
  Table labels;
};

/// Each next point is the row farthest from those before. So a larger set holds a smaller one, and
/// a repeated input is never taken twice.
Matrix spread_points(const RowMatrix& inputs, Index most) {
  std::vector<Index> chosen;
  Index next = 0;
  inputs.colwise().squaredNorm().minCoeff(&next);
  Eigen::ArrayXd distances = Eigen::ArrayXd::Constant(inputs.cols(), kernels::kInfinity);
  Eigen::ArrayXd squares(inputs.cols());
  do {
    chosen.push_back(next);
    squares.setZero();
    for (const auto& input : inputs.rowwise())
      squares += (input.transpose().array() - input[next]).square();
    distances = distances.min(squares);
  } while (size_of(chosen) < most && distances.maxCoeff(&next) > 0);
  return inputs(Eigen::all, chosen);
}

class HyperFitter {
 public:
  HyperFitter(SparseProcess& process, const HyperSpace& space, const FitOptions& options)
      : process_(process),
        space_(space),
        most_(options.max_iterations.value_or(300)),
        x_(Vector::Zero(size_of(space.tuned))) {}

  /// A short and a long lengthscale can each be a local maximum, so several are tried. Returns the
  /// best one's ELBO.
  double choose_start() {
    const Vector is_length = Vector::NullaryExpr(
        x_.size(), [&](Index i) { return space_.tuned[to_size(i)] < space_.inputs ? 1.0 : 0.0; });
    double best = -kernels::kInfinity;
    for (const double step : {1.0, 0.0, -1.0, -2.0, -3.0, -4.0, -5.0}) {
      const double value = process_.fit(space_.at(step * is_length));
      if (value <= best) continue;
      best = value;
      x_ = step * is_length;
    }
    return best;
  }

  /// Starts a new trace, and leaves the process fitted at the best.
  void climb(Fit& fit) {
    fit.trace = {process_.fit(hyperparameters())};
    fit.stop = Stop::converged;
    for (double before = -kernels::kInfinity; x_.size() > 0 && fit.trace.back() - before > 1e-4;) {
      before = fit.trace.back();
      const Vector origin = x_;
      descend(
          [&](const Vector& move, Vector& gradient) { return loss(origin + move, gradient, fit); },
          x_.size(), 30, 1e-3);
      process_.fit(hyperparameters());
    }
    if (!process_.settled()) fit.stop = Stop::stalled;
  }

  [[nodiscard]] Hyperparameters hyperparameters() const { return space_.at(x_); }
  [[nodiscard]] std::vector<double> tuned() const {
    return flatten(space_.values(x_).cwiseProduct(space_.units)(space_.tuned));
  }

 private:
  /// At the best q, the ELBO's slope is the same whether or not q moves too.
  std::optional<double> loss(const Vector& x, Vector& gradient, Fit& fit) {
    constexpr double kStep = 1e-4;
    if (fit.iterations >= most_) {
      fit.stop = Stop::iteration_limit;
      return {};
    }
    const double value = process_.fit(space_.at(x));
    gradient.setZero(x.size());
    // The line search rejects a point that is this much worse without looking at its slope.
    if (!(value > fit.trace.back() - 10)) return std::min(-value, 1e300);
    for (Index i = 0; i < x.size(); ++i) {
      const Vector step = kStep * Vector::Unit(x.size(), i);
      gradient[i] =
          (process_.elbo(space_.at(x - step)) - process_.elbo(space_.at(x + step))) / (2 * kStep);
    }
    if (value > fit.trace.back()) {
      x_ = x;
      fit.trace.push_back(value);
      ++fit.iterations;
    }
    return gradient.allFinite() ? std::optional(-value) : std::nullopt;
  }

  SparseProcess& process_;
  const HyperSpace& space_;
  int most_;
  Vector x_;
};

class ProcessModel final : public OwnForm {
 public:
  ProcessModel(ModelInfo info, ProcessSpec spec) : OwnForm(std::move(info)), s_(std::move(spec)) {}

  [[nodiscard]] bool predicts() const override { return true; }
  [[nodiscard]] std::vector<double> initial_tuned() const override {
    return flatten(s_.space.guesses.cwiseProduct(s_.space.units)(s_.space.tuned));
  }

  [[nodiscard]] std::optional<Fit> fit_itself(Session& session, const Model& model,
                                              const FitOptions& options) const override {
    refuse_choices_of_q(model, options);
    const std::optional<NewRows> fresh =
        options.predict ? std::optional(read_new_rows(options.predict->data())) : std::nullopt;
    const Backend::InDouble precision(session.backend());
    const auto rows = static_cast<double>(s_.data.rows.rows);
    const Matrix points = spread_points(
        s_.data.inputs,
        s_.inducing.value_or(static_cast<Index>(std::clamp(std::sqrt(5e8 / rows), 64.0, 256.0))));
    SparseProcess process(session, s_.data);
    HyperFitter fitter(process, s_.space, options);
    Fit fit{info(), no_approximation()};
    Index climbed = 0;
    process.set_points(points);
    const double start = fitter.choose_start();
    for (Index used = 0; used < points.cols();) {
      used = std::min(s_.inducing.value_or(std::max<Index>(2 * used, 64)), points.cols());
      process.set_points(points.leftCols(used));
      // Too few points to follow a short lengthscale would take the signal for noise.
      if (used < points.cols() && fit.bounds.empty() &&
          process.fit(fitter.hyperparameters()) < start - 5)
        continue;
      fitter.climb(fit);
      climbed = used;
      fit.bounds.push_back({fmt::format("{} inducing points", used), fit.trace.back()});
      if (process.slack() <= kSmallSlack) break;
    }

    set_elbo(fit, exactly(fit.trace.back()));
    fit.tuned = fitter.tuned();
    add_common_warnings(fit);
    const Hyperparameters h = fitter.hyperparameters();
    add_evidence(session, process, h, climbed, options, fit);
    if (h.signal_sd < 0.02 * s_.space.guesses[s_.space.inputs]) {
      fit.warnings.emplace_back(
          "The process is nearly flat. If the function has more cycles than a third of the "
          "inducing points, give more of them, and a lengthscale.");
    }
    const double band = band_sds(options);
    if (fresh) fit.tables.push_back({"predictions", predictions(process, h, *fresh, band)});
    fit.tables.push_back(
        {"rows", predictions(process, h, {s_.data.inputs, s_.offsets, s_.labels}, band)});
    return fit;
  }

 private:
  struct NewRows {
    RowMatrix inputs;
    std::vector<double> offsets;
    Table labels;
  };

  void add_evidence(Session& session, SparseProcess& process, const Hyperparameters& h,
                    Index points, const FitOptions& options, Fit& fit) const {
    fit.log_evidence = exact_evidence(fit.elbo.value);
    if (s_.data.rows.name == Likelihood::gaussian) {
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
    if (process.slack() < kHarmlessSlack) {
      // The whole divergence from the sparse q is about twice its slack (Burt et al. 2019).
      fit.log_evidence.standard_error =
          std::hypot(fit.log_evidence.standard_error, 2 * process.slack());
    } else {
      fall_back_on_bound(
          fit, fmt::format("With more inducing points the ELBO could gain {:.2g} nat or more",
                           process.slack()));
    }
    fall_back_if_unreliable(fit);
    if (fit.tuned.empty())
      fit.warnings.emplace_back(
          "The hyperparameters are given, not integrated, so this evidence is flattered if they "
          "were chosen to suit the data.");
  }

  [[nodiscard]] NewRows read_new_rows(const TableData& table) const try {
    const Terms& terms = s_.formula.terms;
    std::vector<std::string> columns;
    for (const Expression& e : terms.variables) collect_columns(e, columns);
    for (const Expression& e : terms.offsets) collect_columns(e, columns);
    const Rows rows(table, columns, false);
    const Source source{s_.formula, table, rows};
    NewRows fresh{RowMatrix(size_of(terms.variables), size_of(rows.kept())),
                  sum_offsets(terms, table, rows), source.labels()};
    Table raw;
    for (Index j = 0; const Expression& e : terms.variables) {
      const std::vector<double> x = evaluate_numbers(e, table, rows);
      fresh.inputs.row(j) =
          ((as_vector(x).array() - s_.scaling[to_size(j)].mean) / s_.scaling[to_size(j)].sd)
              .max(-1e100)
              .min(1e100);
      raw.add_numbers(label_of(e), x);
      ++j;
    }
    fresh.labels = with_labels(fresh.labels, raw);
    return fresh;
  } catch (const InputError& error) {
    fail_in_new_rows(error);
  }

  [[nodiscard]] double response_mean(double predictor) const {
    const Likelihood name = s_.data.rows.name;
    if (name == Likelihood::logistic) return 1 / (1 + std::exp(-predictor));
    if (name == Likelihood::probit) return std::erfc(-predictor / std::numbers::sqrt2) / 2;
    return has_identity_link(name) ? predictor : std::exp(std::min(predictor, 700.0));
  }

  Table predictions(SparseProcess& process, const Hyperparameters& h, const NewRows& rows,
                    double band) const {
    const RowMatrix moments = process.predict(h, rows.inputs);
    Eigen::ArrayXd mean = moments.row(0).array() + s_.level;
    if (!rows.offsets.empty()) mean += as_vector(rows.offsets).array();
    const Eigen::ArrayXd sd = moments.row(1).cwiseSqrt();
    const auto linked = [&](double sds) {
      return flatten((mean + sds * sd).unaryExpr([this](double f) { return response_mean(f); }));
    };
    Table results;
    results.add_numbers("fitted", linked(0))
        .add_numbers("low", linked(-band))
        .add_numbers("high", linked(band));
    if (s_.data.rows.name == Likelihood::gaussian) {
      const Eigen::ArrayXd reach = band * (sd.square() + h.dispersion * h.dispersion).sqrt();
      results.add_numbers("y_low", flatten(mean - reach))
          .add_numbers("y_high", flatten(mean + reach));
    }
    return with_labels(rows.labels,
                       results.add_numbers("f", flatten(mean)).add_numbers("f_sd", flatten(sd)));
  }

  ProcessSpec s_;
};

void read_hyperparameters(const Source& source, const RegressionSpec& spec, ProcessSpec& s,
                          ModelInfo& info) {
  const Index inputs = s.data.inputs.rows();
  const bool has_scale = has_identity_link(spec.likelihood);
  if (source.has("noise_sd") && !has_scale)
    source.fail("noise_sd", "only the gaussian and student likelihoods have a noise_sd");
  HyperSpace& space = s.space;
  space = {Vector::Ones(inputs + 2), Vector::Ones(inputs + 2), {}, inputs};
  const auto set = [&](Index i, std::string name, std::optional<double> given, double guess) {
    space.guesses[i] = given ? *given / space.units[i] : guess;
    if (given) return;
    space.tuned.push_back(i);
    info.tuned.push_back({std::move(name), "", true});
  };
  const auto lengths = source.numbers("lengthscale", {1, inputs}, 1e-100, 1e100);
  for (Index j = 0; j < inputs; ++j) {
    space.units[j] = s.scaling[to_size(j)].sd;
    set(j, fmt::format("lengthscale[{}]", label_of(s.formula.terms.variables[to_size(j)])),
        lengths ? std::optional((*lengths)[to_size(j) % lengths->size()]) : std::nullopt,
        std::sqrt(inputs));
  }
  // With no intercept, the process itself must reach the response's level.
  const double size =
      source.formula.terms.intercept ? spec.spread : std::hypot(spec.spread, spec.level);
  set(inputs, "signal_sd", source.number("signal_sd", 1e-100, 1e100), size);
  if (s.data.rows.has_dispersion)
    set(inputs + 1, has_scale ? "noise_sd" : spec.info.parameters.back().name,
        source.number("noise_sd", 1e-100, 1e100), has_scale ? spec.spread / 2 : 2);
}

}  // namespace

Model make_process_model(const Source& source) {
  const std::vector<Expression>& variables = source.plain_variables(/*takes_offsets=*/true);
  const Index inputs = size_of(variables);
  if (inputs == 0 || inputs > kMostInputs)
    throw InputError(fmt::format("a gp takes 1 to {} inputs, not {}", kMostInputs, inputs));
  Formula level_alone = source.formula;
  level_alone.terms = {{}, {}, source.formula.terms.offsets};
  RegressionSpec spec = specify_regression(level_alone, source.table, source.rows);
  if (has_identity_link(spec.likelihood) && !source.has("noise_sd"))
    varying_moments(spec.response, source.formula.call.response_text);
  ModelInfo info{spec.info.call, spec.info.observations, {}, {}};
  const std::size_t kernel = source.choice("kernel", kKernels).value_or(0);
  ProcessData data;
  data.kind = static_cast<kernels::Correlation>(kernel);
  data.inputs.resize(inputs, size_of(spec.response));
  HyperSpace space;
  ProcessSpec s{.data = std::move(data),
                .space = std::move(space),
                .inducing = source.count("inducing", 1, kMostInducing),
                .formula = source.formula,
                .scaling = {},
                .offsets = spec.offset,
                .labels = {}};
  Table raw;
  for (Index j = 0; const Expression& variable : variables) {
    const std::vector<double> x = evaluate_numbers(variable, source.table, source.rows);
    const Moments moments = s.scaling.emplace_back(varying_moments(x, label_of(variable)));
    s.data.inputs.row(j++) = (as_vector(x).array() - moments.mean) / moments.sd;
    raw.add_numbers(label_of(variable), x);
  }
  s.labels = with_labels(source.labels(), raw);
  info.priors = {fmt::format("a {} process for f", kKernels[kernel])};
  if (source.formula.terms.intercept) {
    s.level = spec.prior_mean[0];
    s.data.intercept_sd = spec.prior_sd[0];
    info.priors.push_back(spec.info.parameters[0].prior + " for its constant mean");
  }
  s.data.rows = make_kernel_form(spec);
  for (double& shift : s.data.rows.shift) shift += s.level;
  read_hyperparameters(source, spec, s, info);
  return Model(std::make_shared<ProcessModel>(std::move(info), std::move(s)));
}

}  // namespace cuelbo::detail
