// mlp(y ~ ., hidden=32): its options, its training plan, and what its fit reports.
#include <fmt/format.h>

#include <numeric>

#include "base/records.hpp"
#include "base/require.hpp"
#include "estimate/draws.hpp"
#include "models/mlp/mlp_predictions.hpp"
#include "models/network/training.hpp"
#include "models/regression/priors.hpp"

namespace cuelbo::detail {
namespace {

struct PerceptronSpec {
  Formula formula;
  RowMatrix table;
  ResponseCoding response;
  BayesianNetwork network;
  Table labels;
  std::vector<StatedPrior> stated_priors{};
};

class BayesianObjective final : public MinibatchObjective {
 public:
  BayesianObjective(Session& session, const PerceptronSpec& spec, const TrainingPlan& plan,
                    std::uint64_t seed, Index evaluated_draws)
      : s_(spec),
        rows_(spec.table.rows()),
        batch_rows_(plan.batch_rows),
        warm_up_(plan.warm_up),
        chunk_(session.backend().chunk_draws(4 * std::ranges::max(spec.network.widths))),
        seed_(seed),
        evaluated_draws_(evaluated_draws),
        memory_(session.backend()),
        pass_(session.backend(), spec.network, spec.table, std::max(batch_rows_, chunk_)) {}

  void prepare(std::span<const double> weights) override {
    memory_.reset();
    precisions_ = memory_.copy_of<double>(s_.network.priors_at(weights).precisions);
  }

  void differentiate(const Weights& weights, const Index* picks, Index step,
                     const Weights& gradient) override {
    pass_.forward(weights, picks, batch_rows_,
                  {.seed = seed_, .stream = stream_for(Purpose::adam_step)}, step * batch_rows_);
    pass_.differentiate(
        weights,
        static_cast<double>(rows_) / static_cast<double>(batch_rows_) / kl_weight(step, warm_up_),
        precisions_, gradient);
  }

  double evaluate(const Weights& weights) override {
    return elbos(weights, std::max<Index>(evaluated_draws_ / rows_, 1), Purpose::adam_check)
               .mean() /
           static_cast<double>(rows_);
  }

  /// Independent estimates, each from one draw for every row.
  Vector elbos(const Weights& weights, Index count, Purpose purpose) {
    Vector totals =
        Vector::Constant(count, s_.response.constant - s_.network.priors_at(weights.fetch()).kl);
    for (Index first = 0; first < count * rows_; first += chunk_) {
      std::vector<Index> picks(to_size(std::min(chunk_, count * rows_ - first)));
      for (Index i = first; Index& pick : picks) pick = i++ % rows_;
      memory_.reset();
      pass_.forward(weights, memory_.copy_of<Index>(picks), size_of(picks),
                    {.seed = seed_, .stream = stream_for(purpose)}, first);
      for (Index i = first; const double value : pass_.log_likelihoods())
        totals[i++ / rows_] += value;
    }
    return totals;
  }

 private:
  const PerceptronSpec& s_;
  Index rows_;
  Index batch_rows_;
  Index warm_up_;
  Index chunk_;
  std::uint64_t seed_;
  Index evaluated_draws_;
  Workspace memory_;
  BayesianPass pass_;
  const double* precisions_ = nullptr;  ///< Until the round is evaluated.
};

class PerceptronModel final : public NetworkModel {
 public:
  PerceptronModel(ModelInfo info, PerceptronSpec spec)
      : NetworkModel(std::move(info)), s_(std::move(spec)) {}

  [[nodiscard]] std::vector<OptionGroup> options() const override { return {OptionGroup::predict}; }
  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override { return s_.stated_priors; }
  [[nodiscard]] Workload fit_workload(const FitOptions& options) const override {
    // Each weight has a mean and a variance to carry forward.
    return training_workload(options, s_.network.shapes(),
                             round_steps(options, s_.table.rows(), 256), 1,
                             options.max_samples.value_or(Index{1} << 22));
  }

  [[nodiscard]] Fit train_all(Session& session, const Model& model,
                              const FitOptions& options) const override {
    check_training(model, options);
    const TrainingOptions& own = options.training;
    if (options.bound.kind != Bound::Kind::elbo || own.gradient || own.validation) {
      throw InputError(
          "an mlp is trained on the ELBO of all its rows, and takes no bound, gradient or "
          "validation share");
    }
    const std::optional<NewRows> fresh =
        options.predict ? std::optional(read_new_rows(options.predict->data())) : std::nullopt;
    const TrainingPlan plan = make_plan(options);
    const Index rows = s_.table.rows();
    const Index samples = options.max_samples.value_or(Index{1} << 22);
    BayesianObjective objective(session, s_, plan, options.seed, samples / 128);
    Fit fit{info(), no_approximation()};
    const std::vector<double> best = train(session, objective, plan, options, fit);
    for (double& value : fit.trace) value *= static_cast<double>(rows);

    Workspace memory(session.backend());
    const Weights weights(memory, plan.shapes);
    weights.put(best);
    const Vector elbos =
        objective.elbos(weights, std::max<Index>(samples / rows, 8), Purpose::elbo);
    const auto count = static_cast<double>(elbos.size());
    const double error =
        (elbos.array() - elbos.mean()).matrix().norm() / std::sqrt(count * (count - 1));
    fit.elbo = {elbos.mean(), error, true, elbos.size(), {}};
    fit.log_evidence = {fit.elbo.value, error, {}, 0, 0, false, true};
    const double kl = s_.network.priors_at(best).kl;
    fit.figures = {{"expected_log_likelihood", fit.elbo.value + kl, error}, {"kl_to_prior", kl, 0}};
    if (has_noise(s_.response.output)) {
      const double variance = std::exp(2 * best.back());
      const double sigma = s_.response.scale * std::exp(best[best.size() / 2 - 1] + variance / 2);
      fit.posterior = {{"sigma", sigma, sigma * std::sqrt(std::expm1(variance))}};
    }
    fit.notes.emplace_back(
        "Importance sampling cannot be trusted over a network's weights, so the ELBO stands in for "
        "the log "
        "evidence. It can be loose by many nats: a win over another model is sure, and a loss is "
        "not.");
    const auto predictions = [&](const RowMatrix& table, const Table& labels) {
      return with_labels(labels,
                         predict_rows(session, s_.network, weights, s_.response, table, options));
    };
    if (fresh) fit.tables.push_back({"predictions", predictions(fresh->table, fresh->labels)});
    fit.tables.push_back({"rows", predictions(s_.table, s_.labels)});
    fit.tables.push_back({"weights", list_weights(best)});
    return fit;
  }

 private:
  struct NewRows {
    RowMatrix table;
    Table labels;
  };

  [[nodiscard]] NewRows read_new_rows(const TableData& table) const {
    return for_option(kInNewRows, [&] {
      const Rows rows = info().design->new_rows(table);
      return NewRows{.table = encode_inputs(*info().design, table, rows),
                     .labels = Source{s_.formula, table, rows}.labels()};
    });
  }

  [[nodiscard]] TrainingPlan make_plan(const FitOptions& options) const {
    const auto rows = static_cast<double>(s_.table.rows());
    TrainingPlan plan{
        .shapes = s_.network.shapes(),
        .start = {},
        .rows = std::vector<Index>(to_size(s_.table.rows())),
        .batch_rows = batch_rows_of(options),
        .round_steps = round_steps(options, s_.table.rows(), 256),
        .rate = options.training.rate.value_or(0.01),
        .warm_up = options.training.warm_up.value_or(s_.network.layers() > 1 ? 8000 : 0),
        .tolerance = 0.05 / rows + 1e-4,
        .fingerprint = Hash()
                           .add_text(info().call)
                           .add_all(flatten(s_.table))
                           .add(to_size(options.max_samples.value_or(0)))
                           .value()};
    std::iota(plan.rows.begin(), plan.rows.end(), 0);
    for (const Shape& shape : s_.network.matrices())
      append_random_layer(plan.start, shape, 1, options.seed);
    if (has_noise(s_.response.output)) plan.start.back() = -1;
    // A q that starts wide loses its hidden units before they have learned anything.
    plan.start.resize(2 * plan.start.size(), -4);
    return plan;
  }

  [[nodiscard]] Table list_weights(std::span<const double> weights) const {
    std::vector<double> layers;
    std::vector<std::string> sources;
    std::vector<double> units;
    for (double layer = 1; const Shape& shape : shapes_between(s_.network.widths)) {
      for (Index i = 0; i < shape.size(); ++i) {
        const Index from = i / shape.columns;
        layers.push_back(layer);
        sources.push_back(from + 1 == shape.rows ? "(bias)"
                          : layer == 1           ? info().design->columns[to_size(from + 1)].name
                                                 : fmt::format("unit {}", from + 1));
        units.push_back(static_cast<double>(i % shape.columns + 1));
      }
      ++layer;
    }
    return Table()
        .add_numbers("layer", layers)
        .add_text("from", sources)
        .add_numbers("unit", units)
        .add_numbers("mean", flatten(as_vector(weights.first(units.size()))))
        .add_numbers(
            "sd",
            flatten(as_vector(weights.subspan(weights.size() / 2, units.size())).array().exp()));
  }

  PerceptronSpec s_;
};

}  // namespace

Model make_perceptron_model(const Source& source) {
  if (!source.formula.terms.intercept)
    source.fail("", "an mlp always has biases, so it takes no 0 or -1");
  std::vector<std::string> warnings;
  auto design = std::make_shared<const Design>(learn_inputs(source, warnings));
  PerceptronSpec s{.formula = source.formula,
                   .table = encode_inputs(*design, source.table, source.rows),
                   .response = ResponseCoding{},
                   .network = BayesianNetwork{},
                   .labels = source.labels()};
  ModelInfo info;
  s.response = encode_response(source, s.table, info);
  info.warnings = std::move(warnings);
  info.design = std::move(design);
  s.network = {read_hidden(source, {kDefaultHidden}), s.response.output,
               source.formula.call.prior_scale};
  s.network.widths.insert(s.network.widths.begin(), s.table.cols() - 2);
  s.network.widths.push_back(std::max<Index>(size_of(s.response.classes), 1));
  count_weights(s.network.shapes());
  if (const std::optional<double> sd = s.network.prior_sd) {
    require_between("prior_scale", *sd, 1e-6, 1e6);
    info.priors = {fmt::format("Normal(0, {:.4g}) for each weight, in standard units", *sd)};
  } else {
    info.priors = {
        "Normal(0, 1 / sqrt(precision)) for the weights out of each input or unit, in standard "
        "units",
        "Gamma(1, 1 / the inputs) for an input's precision"};
    if (s.network.layers() > 1) info.priors.emplace_back("Gamma(0.5, 0.0001) for a unit's");
  }
  GivenPriors given(source.formula.call.priors);
  if (has_noise(s.response.output)) {
    const std::optional<Prior> own = given.take("sigma", kAboveZero);
    const Prior prior = own ? *own : make_prior("half_normal", {kPriorWidth * s.response.scale});
    if (own) s.stated_priors.push_back({.name = "sigma", .prior = *own});
    s.network.noise_prior = prior.in_units(s.response.scale).density;
    info.priors.push_back(prior.text + " for sigma");
  }
  given.refuse_unknown();
  return Model(std::make_shared<PerceptronModel>(std::move(info), std::move(s)));
}

}  // namespace cuelbo::detail
