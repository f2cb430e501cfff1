// mlp(y ~ ., hidden=32): its options, its training plan, and what its fit reports.
#include <fmt/format.h>

#include <numeric>

#include "base/records.hpp"
#include "base/require.hpp"
#include "estimate/draws.hpp"
#include "estimate/importance.hpp"
#include "models/mlp/mlp_predictions.hpp"
#include "models/mlp/mlp_rows.hpp"
#include "models/regression/priors.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kDefaultSamples = Index{1} << 22;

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
  BayesianObjective(const Job& job, const PerceptronSpec& spec, const TrainingPlan& plan,
                    Index evaluated_draws)
      : s_(spec),
        rows_(spec.table.rows()),
        batch_rows_(plan.batch_rows),
        warm_up_(plan.warm_up),
        chunk_(job.session.backend().chunk_draws(4 * std::ranges::max(spec.network.widths))),
        seed_(job.options.seed),
        evaluated_draws_(evaluated_draws),
        memory_(job.session.backend()),
        pass_(job.session.backend(), spec.network, spec.table, std::max(batch_rows_, chunk_)) {}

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

/// A mean-field normal over the weights.
class PerceptronQ final : public NetworkQ {
 public:
  PerceptronQ(const Job& job, const PerceptronSpec& spec)
      : job_(job),
        design_(*job.model.info().design),
        s_(spec),
        samples_(job.options.max_samples.value_or(kDefaultSamples)),
        plan_(make_plan(job.options)),
        memory_(job.session.backend()),
        placed_(memory_, plan_.shapes) {
    // Bad rows are refused before the training, which is slow.
    if (job.options.predict) new_rows_ = read_new_rows(job.options.predict->data());
  }

  [[nodiscard]] const TrainingPlan& plan() const override { return plan_; }
  [[nodiscard]] std::unique_ptr<MinibatchObjective> make_objective() const override {
    return std::make_unique<BayesianObjective>(job_, s_, plan_, samples_ / 128);
  }

  Bounds adopt(std::vector<double> weights) override {
    placed_.put(weights_ = std::move(weights));
    const Index count = std::max<Index>(samples_ / s_.table.rows(), 8);
    const Vector elbos = BayesianObjective(job_, s_, plan_, 0).elbos(placed_, count, Purpose::elbo);
    Bounds bounds;
    bounds.set_elbo(bound_of_weights(flatten(elbos), 1));
    return bounds;
  }

  [[nodiscard]] Posterior posterior() const override {
    std::vector<Marginal> extras;
    for (std::size_t at = weights_.size() - to_size(s_.network.extras());
         const Extra& extra : extras_of(s_.response.output)) {
      const double variance = std::exp(2 * weights_[at]);
      const double mean = s_.response.unit_of(extra) *
                          std::exp(weights_[at++ - weights_.size() / 2] + variance / 2);
      extras.push_back(
          {.name = extra.name, .mean = mean, .sd = mean * std::sqrt(std::expm1(variance))});
    }
    const auto draw = [&](Index count) {
      Matrix values(size_of(extras), count);
      for (Index k = 0; const Marginal& own : extras) {
        const double variance = std::log1p(std::pow(own.sd / own.mean, 2));
        const Vector normals = stratified_normals(count, job_.options.seed + to_size(k));
        values.row(k++) =
            own.mean * (std::sqrt(variance) * normals.array() - variance / 2).exp().transpose();
      }
      return flatten(values.transpose());
    };
    return {extras, WeightedSample::Origin::approximate, draw};
  }

  [[nodiscard]] Details describe(const Fitted& fitted, const Integral& /*integral*/) override {
    const Estimate& elbo = fitted.bounds.elbo;
    const double kl = s_.network.priors_at(weights_).kl;
    Details details;
    details.figures = {{"expected_log_likelihood", elbo.value + kl, elbo.standard_error},
                       {"kl_to_prior", kl, 0}};
    details.findings.add(doubt::kUncertainWeights);
    details.predictive =
        std::make_shared<const Predictive>(keep_perceptron(s_.network, s_.response, weights_));
    const auto predict = [&](const RowMatrix& table, const Table& labels) {
      return with_labels(labels, predict_rows(job_.session, s_.network, placed_, s_.response, table,
                                              job_.options));
    };
    if (new_rows_)
      details.tables.push_back({"predictions", predict(new_rows_->table, new_rows_->labels)});
    details.tables.push_back({"rows", predict(s_.table, s_.labels)});
    details.tables.push_back({"weights", list_weights(weights_)});
    return details;
  }

 private:
  struct NewRows {
    RowMatrix table;
    Table labels;
  };

  [[nodiscard]] NewRows read_new_rows(const TableData& table) const {
    return for_option(kInNewRows, [&] {
      const Rows rows = design_.new_rows(table);
      return NewRows{.table = encode_inputs(design_, table, rows),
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
        .trace_scale = rows,
        .fingerprint = Hash()
                           .add_text(job_.model.info().call)
                           // The last column follows from the one before it.
                           .add_all(flatten(s_.table.leftCols(s_.table.cols() - 1)))
                           .add(to_size(options.max_samples.value_or(0)))
                           .value()};
    std::iota(plan.rows.begin(), plan.rows.end(), 0);
    for (const Shape& shape : s_.network.matrices())
      append_random_layer(plan.start, shape, 1, options.seed);
    // The noise starts below the spread of the response.
    for (auto start = plan.start.end() - s_.network.extras();
         const Extra& extra : extras_of(s_.response.output))
      *start++ = extra.role == Extra::Role::scale ? -1 : 1;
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
                          : layer == 1           ? design_.columns[to_size(from + 1)].name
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

  const Job& job_;
  const Design& design_;
  const PerceptronSpec& s_;
  Index samples_;
  TrainingPlan plan_;
  std::optional<NewRows> new_rows_;
  Workspace memory_;
  Weights placed_;
  std::vector<double> weights_;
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
                             options.max_samples.value_or(kDefaultSamples));
  }

  [[nodiscard]] std::unique_ptr<NetworkQ> initialise(const Job& job) const override {
    return std::make_unique<PerceptronQ>(job, s_);
  }

 private:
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
  s.network.widths.insert(s.network.widths.begin(), s.table.cols() - kResponseColumns);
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
  for (Index k = 0; const Extra& extra : extras_of(s.response.output)) {
    const std::optional<Prior> own = given.take(extra.name, kAboveZero);
    const Prior prior =
        own ? *own : default_prior(extra, {.spread = s.response.scale, .norm = s.response.norm});
    if (own) s.stated_priors.push_back({.name = extra.name, .prior = *own});
    s.network.extra_priors[k++] = prior.in_units(s.response.unit_of(extra)).density;
    info.priors.push_back(fmt::format("{} for {}", prior.text, extra.name));
  }
  given.refuse_unknown();
  return Model(std::make_shared<PerceptronModel>(std::move(info), std::move(s)));
}

}  // namespace cuelbo::detail
