// Regressions with (1 | g). With the effects integrated out, the model has few unknowns and is
// fitted as any other. The centred and non-centred bounds give each effect a normal q whose mean is
// linear in those unknowns, which is the form of the best full-rank normal over them all.
#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <array>
#include <numeric>

#include "estimate/points.hpp"
#include "infer/fit_on.hpp"
#include "infer/prior_conflict.hpp"
#include "infer/report.hpp"
#include "models/common/source.hpp"
#include "models/groups/grouped_evaluator.hpp"
#include "models/regression/priors.hpp"

namespace cuelbo::detail {
namespace {

using kernels::Effects;

/// In the order of Effects.
constexpr auto kEffects = std::to_array<std::string_view>({"integrated", "centred", "noncentred"});
constexpr auto kNodeCounts = std::to_array<Index>({5, 9, 15, 25, 41, 65, 101});
constexpr Index kMostGroups = 1 << 20;
/// In nats, over all the groups.
constexpr double kQuadratureTolerance = 0.003;
constexpr double kHarmlessQuadrature = 0.05;

class GroupedTarget : public Target {
 public:
  GroupedTarget(ModelInfo info, std::shared_ptr<const Grouped> data,
                Marginalisation marginalisation)
      : Target(std::move(info)),
        data_(std::move(data)),
        marginalisation_(std::move(marginalisation)) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return std::make_unique<GroupedEvaluator>(*data_, marginalisation_, backend);
  }

  /// Narrow, about the mode without the effects.
  [[nodiscard]] Guess guess() const override {
    const Guess plain = laplace_guess(data_->rows);
    const Index features = data_->rows.features;
    std::vector<double> sds = flatten(as_rows(plain.cholesky, size_of(plain.mean)).diagonal());
    Guess own{plain.mean, {}, false};
    const bool has_scale =
        data_->rows.name == Likelihood::gaussian || data_->rows.name == Likelihood::student;
    own.mean.insert(own.mean.begin() + features,
                    std::min(has_scale ? plain.mean.back() : 0, data_->tau_prior.mode()) - 0.5);
    sds.insert(sds.begin() + features, 0.3 / std::sqrt(data_->groups()));
    own.cholesky = flatten(Matrix(as_vector(sds).asDiagonal()));
    return own;
  }

  [[nodiscard]] double cost() const override {
    return static_cast<double>((data_->rows.rows + data_->groups()) *
                               (data_->rows.features + 50 * (marginalisation_.nodes + 8)));
  }
  /// A group is never split.
  [[nodiscard]] Workload draw_workload() const override {
    return {.operations = cost(),
            .span = cost() / static_cast<double>(data_->groups()),
            .in_double = true};
  }

 protected:
  std::shared_ptr<const Grouped> data_;
  Marginalisation marginalisation_;
};

/// A q over the unknowns, with the marginalisation of the effects that goes with it.
struct Form {
  Marginalisation marginalisation;
  Optimum optimum;
};

class GroupedFitter {
 public:
  GroupedFitter(Session& session, const Model& model, std::shared_ptr<const Grouped> data,
                const FitOptions& options)
      : session_(session), info_(model.info()), data_(std::move(data)), options_(options) {}

  Fit run(std::optional<Effects> wanted, std::optional<Index> nodes) {
    const bool exact = data_->rows.name == Likelihood::gaussian;
    nodes_ = nodes.value_or(exact ? 3 : kNodeCounts[1]);
    FitOptions own = options_;
    if (!own.start) own.start = Approximation(std::make_shared<Distribution>(first_fit()));
    if (own.start->dim() != to_size(data_->dim()))
      return fit_continuous(session_, model_of({Effects::integrated, nodes_}),
                            own);  // which refuses it
    double error = 0;
    for (const Index count : kNodeCounts) {
      if (exact) break;
      nodes_ = nodes.value_or(count);
      error = quadrature_error(own.start->distribution());
      if (nodes || error < kQuadratureTolerance) break;
    }
    Fit fit = fit_continuous(session_, model_of({Effects::integrated, nodes_}), own);
    fit.bounds = {{"integrated", fit.elbo.value, fit.elbo.standard_error}};
    const Matrix draws = matched_draws(session_, fit.q.distribution(), 64, options_.seed);
    const RowMatrix moments = probe({Effects::integrated, nodes_}, draws).moments;
    fit.tables = {{"groups", group_table(moments)}};

    const Distribution integrated = fit.q.distribution();
    Effects chosen = Effects::integrated;
    for (const Effects effects : {Effects::centred, Effects::noncentred}) {
      if (wanted.value_or(effects) != effects) continue;
      session_.begin(effects == Effects::centred ? "fitting centred effects"
                                                 : "fitting non-centred effects");
      if (report(fit_form(effects, integrated, draws, moments), wanted.has_value(), fit))
        chosen = effects;
    }
    fit.notes.push_back(
        fmt::format("The ELBO has the effects {}. The evidence and the posterior have them "
                    "integrated, with {} nodes.",
                    kEffects[static_cast<std::size_t>(chosen)], nodes_));
    fall_back_if_unreliable(fit);
    if (!(error < kQuadratureTolerance))
      fit.log_evidence.standard_error = std::hypot(fit.log_evidence.standard_error, error);
    if (!(error < kHarmlessQuadrature)) {
      fit.log_evidence.reliable = fit.elbo.reliable = fit.iw_bound.reliable =
          fit.objective.reliable = false;
      fit.warnings.push_back(
          fmt::format("Twice as many quadrature nodes move the log density by {:.2g} nat, so no "
                      "figure is surer than that.",
                      error));
    }
    return fit;
  }

 private:
  struct Probe {
    Vector values;
    RowMatrix moments;
  };

  [[nodiscard]] Model model_of(Marginalisation marginalisation) const {
    return Model(std::make_shared<GroupedTarget>(info_, data_, std::move(marginalisation)));
  }

  Probe probe(GroupedEvaluator& evaluator, const Matrix& draws) {
    const std::vector<double> centre = flatten(draws.rowwise().mean());
    const std::vector<double> deviations =
        flatten((draws.colwise() - as_vector(centre)).transpose());
    const Vector values = as_vector(
        evaluate_points(session_, evaluator, {.centre = centre}, deviations).log_densities);
    return {values, evaluator.moments()};
  }
  Probe probe(const Marginalisation& marginalisation, const Matrix& draws) {
    GroupedEvaluator evaluator(*data_, marginalisation, session_.backend(), true);
    return probe(evaluator, draws);
  }

  Distribution first_fit() {
    const Model model = model_of({Effects::integrated, nodes_});
    const FitOptions unlimited{.seed = options_.seed};
    const Job job{session_, model, unlimited};
    const Guess guess = model.target()->guess();
    const Candidate warm =
        warm_up(job, {as_vector(guess.mean), as_rows(guess.cholesky, data_->dim())});
    return data_->dim() > 200 ? warm.q : fit_full_rank(job, Normal::from(warm.q)).q;
  }

  double quadrature_error(const Distribution& q) {
    const Matrix draws = matched_draws(session_, q, 8, options_.seed).leftCols(8);
    return (probe({Effects::integrated, nodes_}, draws).values -
            probe({Effects::integrated, 2 * nodes_ + 1}, draws).values)
        .cwiseAbs()
        .mean();
  }

  [[nodiscard]] Table group_table(const RowMatrix& moments) const {
    const auto [means, sds] = pool_moments(moments);
    std::vector<double> sizes(data_->group_rows.size());
    std::adjacent_difference(data_->group_rows.begin(), data_->group_rows.end(), sizes.begin());
    sizes.erase(sizes.begin());
    return with_labels(Table().add_text(data_->label, data_->levels),
                       Table()
                           .add_numbers("rows", sizes)
                           .add_numbers("effect", flatten(means))
                           .add_numbers("sd", flatten(sds)));
  }

  [[nodiscard]] bool is_mean_field() const {
    return options_.family == Family::mean_field || options_.family == Family::softplus ||
           data_->dim() > 200;
  }

  /// The least-squares line of each row of `values` on the matched draws: its intercept, then
  /// slopes.
  [[nodiscard]] RowMatrix regress(const RowMatrix& values, const Matrix& draws) const {
    const Vector centre = draws.rowwise().mean();
    const Matrix deviations = draws.colwise() - centre;
    RowMatrix line = RowMatrix::Zero(values.rows(), draws.rows() + 1);
    if (!is_mean_field()) {
      const Vector units = deviations.rowwise().norm().cwiseInverse();
      const Matrix scaled = units.asDiagonal() * deviations;
      line.rightCols(draws.rows()) =
          values *
          (units.asDiagonal() * (scaled * scaled.transpose()).llt().solve(scaled)).transpose();
    }
    line.col(0) = values.rowwise().mean() - line.rightCols(draws.rows()) * centre;
    return line;
  }

  /// Newton steps for every group's q at once, halved until the bound rises. Returns the gain.
  double improve_guides(Marginalisation& marginalisation, const Distribution& q) {
    const Matrix draws = matched_draws(session_, q, 64, options_.seed);
    GroupedEvaluator evaluator(*data_, marginalisation, session_.backend(), true);
    Probe now = probe(evaluator, draws);
    const double first = now.values.mean();
    double length = 1;
    for (int step = 0; step < 20 && length > 0.01; ++step) {
      const Eigen::ArrayXd variances = marginalisation.guides.col(0).array().square();
      const Eigen::ArrayXd curvatures =
          every_other(now.moments, 1).rowwise().mean().array().max(0.25 / variances);
      RowMatrix moved = marginalisation.guides;
      moved.col(0).array() *= (variances * curvatures).pow(-length / 2);
      moved.rightCols(draws.rows() + 1) +=
          (length / curvatures).matrix().asDiagonal() * regress(every_other(now.moments, 0), draws);
      evaluator.set_guides(moved);
      Probe next = probe(evaluator, draws);
      const double gain = next.values.mean() - now.values.mean();
      if (gain > 0) {
        marginalisation.guides = std::move(moved);
        now = std::move(next);
      } else {
        length /= 2;
      }
      if (std::abs(gain) < 1e-3) break;
    }
    return now.values.mean() - first;
  }

  /// Starts from the integrated fit, and then moves the effects' q and the unknowns' in turn.
  Form fit_form(Effects effects, const Distribution& integrated, const Matrix& draws,
                const RowMatrix& moments) {
    constexpr int kMostTurns = 40;
    const Eigen::RowVectorXd units =
        effects == Effects::centred
            ? Eigen::RowVectorXd::Ones(draws.cols())
            : Eigen::RowVectorXd((-draws.row(data_->rows.features).array()).exp());
    Form form{{effects, nodes_, RowMatrix(data_->groups(), data_->dim() + 2)},
              {{Normal::from(integrated)
                    .convert(is_mean_field() ? Family::mean_field : Family::full_rank),
                {}}}};
    form.marginalisation.guides << (every_other(moments, 1) * units.cwiseAbs2().asDiagonal())
                                       .cwiseInverse()
                                       .rowwise()
                                       .mean()
                                       .cwiseInverse()
                                       .cwiseSqrt(),
        regress(every_other(moments, 0) * units.asDiagonal(), draws);
    const Matrix shape = Normal::from(integrated).factor;
    for (int turn = 0; turn < kMostTurns; ++turn) {
      if (improve_guides(form.marginalisation, form.optimum.q) < 0.002 && turn > 0) return form;
      const Model model = model_of(form.marginalisation);
      form.optimum = maximise_elbo({session_, model, options_}, form.optimum.q, shape);
    }
    form.optimum.stop = Stop::iteration_limit;
    return form;
  }

  /// Lists the form's bound, and makes it the fit's if it is `wanted` or clearly the best.
  bool report(const Form& form, bool wanted, Fit& fit) {
    const Model model = model_of(form.marginalisation);
    const Distribution& q = form.optimum.q;
    Budget budget(*model.target(), options_);
    if (!wanted) budget.most = budget.first = budget.quick(2048);
    const Estimate elbo = report_elbo(session_, model, q, budget, options_.seed);
    fit.bounds.push_back(
        {std::string(kEffects[static_cast<std::size_t>(form.marginalisation.effects)]), elbo.value,
         elbo.standard_error});
    const bool is_plain =
        options_.bound.kind == Bound::Kind::elbo && fit.q.distribution().is_normal();
    if (!wanted && !(is_plain && elbo.value - fit.elbo.value >
                                     4 * std::hypot(elbo.standard_error, fit.elbo.standard_error) +
                                         kHarmlessQuadrature))
      return false;
    fit.q = Approximation(std::make_shared<Distribution>(q));
    fit.elbo = fit.objective = elbo;
    fit.iw_bound = report_bound({session_, model, options_}, q,
                                Bound::importance_weighted(options_.k), Purpose::iw_bound, budget);
    fit.trace = form.optimum.trace;
    fit.iterations = form.optimum.iterations;
    if (fit.converged() && form.optimum.stop != Stop::converged) {
      fit.stop = form.optimum.stop;
      add_common_warnings(fit);
    }
    return true;
  }

  Session& session_;
  const ModelInfo& info_;
  std::shared_ptr<const Grouped> data_;
  const FitOptions& options_;
  Index nodes_ = 0;
};

class GroupedModel final : public GroupedTarget {
 public:
  GroupedModel(ModelInfo info, const std::shared_ptr<const Grouped>& data,
               std::optional<Effects> wanted, std::optional<Index> nodes)
      : GroupedTarget(std::move(info), data,
                      {Effects::integrated,
                       nodes.value_or(data->rows.name == Likelihood::gaussian ? 3 : 25)}),
        wanted_(wanted),
        nodes_(nodes) {}

  /// The effects' q is part of such a fit, and only the fit has it.
  [[nodiscard]] Abilities abilities() const override {
    return {.density = wanted_.value_or(Effects::integrated) == Effects::integrated};
  }

  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override {
    return data_->rows.stated_priors;
  }
  [[nodiscard]] std::vector<Marginal> data_estimates(Session& session) const override {
    auto wide = std::make_shared<Grouped>(*data_);
    wide->rows = data_->rows.under_wide_priors();
    // Four times the defaults, so that draws stay near a mode even where the data set no bound.
    for (double& sd : wide->rows.prior_sd) sd *= 4 / kWideFactor;
    wide->tau_prior = make_prior("half_cauchy", {data_->spread});
    const Marginalisation quick{Effects::integrated,
                                std::min(marginalisation_.nodes, kNodeCounts[1])};
    return rough_posterior(session, Model(std::make_shared<GroupedTarget>(info(), wide, quick)));
  }

  [[nodiscard]] std::optional<Fit> fit_itself(Session& session, const Model& model,
                                              const FitOptions& options) const override {
    if (!abilities().density) {
      FitOptions others = options;
      if (options.family == Family::mean_field || options.family == Family::full_rank)
        others.family.reset();
      refuse_choices_of_q(model, others);
    }
    return GroupedFitter(session, model, data_, options).run(wanted_, nodes_);
  }

 private:
  std::optional<Effects> wanted_;
  std::optional<Index> nodes_;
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

}  // namespace

Model make_grouped_model(const Source& source) {
  if (source.formula.call.g_prior) throw InputError("prior=g is for regressions without (1 | g)");
  const std::optional<std::size_t> chosen = source.choice("effects", kEffects);
  const std::optional<Index> nodes = source.count("nodes", 3, kNodeCounts.back());
  RegressionSpec spec = specify_regression(source.formula, source.table, source.rows);
  const Predictor& column = spec.info.design->groups.value();
  Factor groups{.codes = column.codes(source.table, source.rows), .levels = column.levels};
  if (size_of(groups.levels) > kMostGroups || spec.features > 2046) {
    throw InputError(
        fmt::format("(1 | g) takes up to {} groups and 2046 coefficients, not {} and {}",
                    kMostGroups, groups.levels.size(), spec.features));
  }
  auto data = std::make_shared<Grouped>();
  data->label = label_of(column.expression);
  data->group_rows = sort_by_group(spec, groups);
  data->levels = std::move(groups.levels);
  data->tau_prior = spec.tau_prior.value();
  data->spread = spec.spread;
  ModelInfo info = std::move(spec.info);
  data->rows = make_kernel_form(spec);
  info.parameters.insert(info.parameters.begin() + data->rows.features,
                         {"tau", data->tau_prior.text, true});
  info.priors = {fmt::format("Normal(0, tau) for the effect of each of the {} levels of {}",
                             data->groups(), data->label)};
  if (data->groups() == data->rows.rows)
    info.warnings.push_back(fmt::format(
        "every level of {} has one row, so tau is hard to tell from the rows' own noise",
        data->label));
  return Model(std::make_shared<GroupedModel>(
      std::move(info), data, chosen ? std::optional(static_cast<Effects>(*chosen)) : std::nullopt,
      nodes));
}

}  // namespace cuelbo::detail
