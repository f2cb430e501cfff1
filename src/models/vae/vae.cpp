// vae(., latent=4): its options, its training plan, and what its fit reports.
#include <fmt/format.h>

#include <boost/random/uniform_int_distribution.hpp>
#include <numeric>

#include "base/random.hpp"
#include "base/records.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "cuelbo/names.hpp"
#include "cuelbo/score.hpp"
#include "models/vae/autoencoder_objective.hpp"
#include "models/vae/row_estimator.hpp"

namespace cuelbo::detail {
namespace {

constexpr double kDefaultValidation = 0.15;
/// More would only slow the fit down. This many can set a false-alarm rate of 1 in 4,000.
constexpr Index kMostValidationRows = 4096;
/// A latent unit is active if its mean varies over the rows by more than this (Burda et al. 2016).
constexpr double kActiveVariance = 0.01;

struct Split {
  std::vector<Index> training;
  std::vector<Index> validation;  ///< Some of the training rows, if none are kept back.
  bool kept_back;
};

Split split_rows(Index rows, const FitOptions& options) {
  std::vector<Index> order(to_size(rows));
  std::iota(order.begin(), order.end(), 0);
  Random random(options.seed);
  for (std::size_t i = 1; i < order.size(); ++i)
    std::swap(order[i], order[boost::random::uniform_int_distribution<std::size_t>(0, i)(random)]);
  const std::optional<double> share = options.training.validation;
  auto kept =
      static_cast<Index>(std::ceil(share.value_or(kDefaultValidation) * static_cast<double>(rows)));
  kept = std::min(kept, share ? rows - 1 : std::min(rows - 1, kMostValidationRows));
  return {{order.begin() + kept, order.end()},
          {order.begin(), order.begin() + (kept > 0 ? kept : std::min(rows, kMostValidationRows))},
          kept > 0};
}

std::vector<double> starting_weights(const Autoencoder& network, std::uint64_t seed) {
  const std::vector<Shape> shapes = network.shapes();
  std::vector<double> weights;
  for (Index i = 0; i < 2 * network.layers(); ++i) {
    const bool last = (i + 1) % network.layers() == 0;
    append_random_layer(weights, shapes[to_size(i)], last ? 0.3 : 1, seed);
    // A narrow q lets the decoder see the codes from the first step.
    if (i + 1 == network.layers()) std::fill(weights.end() - network.latent, weights.end(), -1);
  }
  weights.resize(weights.size() + to_size(network.noises()), -0.7);
  return weights;
}

class AutoencoderModel final : public NetworkModel {
 public:
  AutoencoderModel(ModelInfo info, Autoencoder network, RowMatrix encoded)
      : NetworkModel(std::move(info)),
        untrained_(std::move(network)),
        encoded_(std::move(encoded)) {}

  [[nodiscard]] Workload fit_workload(const FitOptions& options) const override {
    const Index rows = encoded_.rows();
    return training_workload(options, untrained_.shapes(), round_steps(options, rows, 64),
                             options.bound.k,
                             rows * options.k + std::min(rows, kMostValidationRows) * 200);
  }

  [[nodiscard]] Fit train_all(Session& session, const Model& model,
                              const FitOptions& options) const override {
    check_training(model, options);
    const Split split = split_rows(encoded_.rows(), options);
    Fit fit{info(), no_approximation()};
    auto network = std::make_shared<Autoencoder>(untrained_);
    network->weights = train_network(session, split, options, fit);
    add_bounds(session, *network, options, fit);
    calibrate(session, *network, split, options.seed, fit);
    add_columns(*network, fit);
    fit.network = std::move(network);
    return fit;
  }

 private:
  std::vector<double> train_network(Session& session, const Split& split, const FitOptions& options,
                                    Fit& fit) const {
    const RowObjective per_row = choose_objective(*this, options);
    const Index batch_rows = batch_rows_of(options);
    require_between<Index>("batch_rows times k", batch_rows * per_row.k, 1, Index{1} << 20);
    Hash columns;
    for (const DesignColumn& column : info().design->columns) columns.add_text(column.name);
    const TrainingPlan plan{
        .shapes = untrained_.shapes(),
        .start = starting_weights(untrained_, options.seed),
        .rows = split.training,
        .batch_rows = batch_rows,
        .round_steps = round_steps(options, size_of(split.training), 64),
        .rate = options.training.rate.value_or(untrained_.hidden.empty() ? 0.02 : 0.003),
        .warm_up = options.training.warm_up.value_or(200),
        .tolerance = 0.002 + 3e-4 * static_cast<double>(untrained_.columns()),
        .fingerprint = columns.add_text(info().call)
                           .add(info().observations.fingerprint)
                           .add_all(std::vector{static_cast<Index>(options.bound.kind), per_row.k,
                                                static_cast<Index>(per_row.rule)})
                           .add_number(options.bound.parameter)
                           .value()};
    AutoencoderObjective objective(session.backend(), untrained_, encoded_, split.validation,
                                   per_row, plan, options.seed);
    return train(session, objective, plan, options, fit);
  }

  /// The true bounds of all the rows, whatever was trained on.
  void add_bounds(Session& session, const Autoencoder& network, const FitOptions& options,
                  Fit& fit) const {
    constexpr Index kPartRows = 1 << 14;
    const Index rows = encoded_.rows();
    const Index k = std::max<Index>(options.k, 2);
    const Index latent = network.latent;
    session.begin("estimating bounds", rows);
    RowEstimator estimator(session, network, {.seed = options.seed, .bound_draws = k});
    Estimate elbo{.reliable = true, .samples = rows * k, .gradient = {}};
    Estimate weighted = elbo;

    Eigen::ArrayXXd units = Eigen::ArrayXXd::Zero(latent, 3);  // sums of means, squares and KL
    for (Index first = 0; first < rows; first += kPartRows) {
      const RowEstimates a =
          estimator.estimate(encoded_.middleRows(first, std::min(kPartRows, rows - first)), first);
      for (const kernels::RowSummary& row : a.encoded) {
        elbo.value += row.mean;
        elbo.standard_error += row.variance / static_cast<double>(k);
        weighted.value += row.log_mean_weight;
        weighted.standard_error += std::pow(log_mean_error(row, k), 2);
      }
      const Eigen::ArrayXXd means = a.q.topRows(latent);
      const Eigen::ArrayXXd log_sds =
          a.q.bottomRows(latent).unaryExpr(&kernels::bounded_log_sd<double>);
      units.col(0) += means.rowwise().sum();
      units.col(1) += means.square().rowwise().sum();
      units.col(2) += (0.5 * (means.square() + (2 * log_sds).exp() - 1) - log_sds).rowwise().sum();
    }
    for (Estimate* e : {&elbo, &weighted}) e->standard_error = std::sqrt(e->standard_error);
    fit.elbo = elbo;
    fit.iw_bound = weighted;
    fit.k = k;
    fit.log_evidence = {weighted.value, weighted.standard_error, {}, 0, 0, false, true};

    const auto count = static_cast<double>(rows);
    units /= count;
    const Eigen::ArrayXd variances = units.col(1) - units.col(0).square();
    const Index active = (variances > kActiveVariance).count();
    const double kl = units.col(2).sum();
    const double error = elbo.standard_error / count;
    fit.figures = {{"elbo_per_row", elbo.value / count, error},
                   {"reconstruction_per_row", elbo.value / count + kl, error},
                   {"kl_per_row", kl, 0},
                   {"active_units", static_cast<double>(active), 0}};
    fit.tables.push_back(
        {"latents", Table()
                        .add_numbers("unit", flatten(Vector::LinSpaced(
                                                 latent, 1, static_cast<double>(latent))))
                        .add_numbers("variance", flatten(variances))
                        .add_numbers("kl", flatten(units.col(2)))});
    if (active == 0) {
      fit.warnings.emplace_back(
          "The posterior has collapsed: no latent unit is active, so the columns are treated as "
          "independent. "
          "They may be; if not, try a longer warm-up or a beta below 1.");
    } else if (active < latent) {
      fit.warnings.push_back(
          fmt::format("The posterior has collapsed in {} of the {} latent units, so a smaller "
                      "latent may do as well.",
                      latent - active, latent));
    }
    fit.notes.emplace_back(
        "The weights are optimised, not integrated, so the bounds are on the likelihood of all the "
        "rows, "
        "and flatter this model beside one with priors.");
    if (options.bound.kind != Bound::Kind::elbo)
      fit.notes.push_back(fmt::format("It was trained on the {} bound, which the trace follows.",
                                      name(options.bound.kind)));
  }

  /// Scores the validation rows both ways, for the thresholds and the gaps.
  void calibrate(Session& session, Autoencoder& network, const Split& split, std::uint64_t seed,
                 Fit& fit) const {
    const RowMatrix rows =
        encoded_(std::span(split.validation)
                     .first(to_size(std::min(size_of(split.validation), kMostValidationRows))),
                 Eigen::all);
    session.begin("scoring the validation rows", 2 * rows.rows());
    GapTotals gaps;
    for (const bool refine : {false, true}) {
      const RowEstimateOptions wanted{~seed, refine ? kGapDraws : 0, refine, ScoreOptions().k};
      const RowEstimates a = RowEstimator(session, network, wanted).estimate(rows);
      std::vector<double>& scores = network.ordinary.at(refine ? 1 : 0);
      for (const kernels::RowSummary& row : a.scored) scores.push_back(-row.log_mean_weight);
      std::ranges::sort(scores);
      if (!refine) continue;
      gaps.add(a, wanted);
      for (Index j = 0; Feature& f : network.features) {
        std::vector<double> surprisals = flatten(a.surprisals.row(j++));
        std::ranges::nth_element(surprisals, surprisals.begin() + rows.rows() / 2);
        f.typical = surprisals[surprisals.size() / 2];
      }
    }
    for (Figure& part : gaps.figures("validation_")) fit.figures.push_back(std::move(part));
    if (split.kept_back) {
      fit.notes.push_back(fmt::format(
          "The validation figures are for a row, on average, of {} that were kept back.",
          rows.rows()));
    } else {
      fit.warnings.emplace_back(
          "No rows were kept back, so the validation figures are of training rows, and new rows "
          "will "
          "raise more false alarms than is asked for.");
    }
  }

  static void add_columns(const Autoencoder& network, Fit& fit) {
    std::vector<std::string> names;
    std::vector<std::string> outputs;
    Matrix numbers = Matrix::Constant(network.columns(), 3, kernels::kNotANumber);
    const auto noises = std::span(network.weights).last(to_size(network.noises()));
    for (const Feature& f : network.features) {
      const DesignColumn& column = fit.model.design->columns[names.size()];
      const double noise = f.form.least_noise + std::exp(noises[names.size() % noises.size()]);
      if (has_noise(f.form.output))
        numbers.row(size_of(names)) << column.centre, column.scale, noise * column.scale;
      names.push_back(column.name);
      outputs.emplace_back(name_of(f.form.output));
    }
    fit.tables.insert(fit.tables.begin(),
                      {"columns", Table()
                                      .add_text("column", names)
                                      .add_text("output", outputs)
                                      .add_numbers("centre", flatten(numbers.col(0)))
                                      .add_numbers("scale", flatten(numbers.col(1)))
                                      .add_numbers("noise", flatten(numbers.col(2)))});
  }

  Autoencoder untrained_;
  RowMatrix encoded_;
};

}  // namespace

Model make_autoencoder_model(const Source& source) {
  constexpr auto kNoises = std::to_array<std::string_view>({"column", "shared"});
  ModelInfo info = source.describe(false);
  Autoencoder network{{},
                      read_hidden(source, {128}),
                      source.count("latent", 1, kMostLatents).value_or(8),
                      source.choice("noise", kNoises) == 1};
  if (source.rows.size() < 2) throw InputError("a vae needs at least 2 rows");
  network.features = choose_features(source, network.shared_noise, info);
  count_weights(network.shapes());
  std::vector<std::string> left_out;
  const std::vector<std::string> used = columns_in_use(source.formula.call, source.formula.terms);
  for (const std::string& name : source.formula.terms.labels) {
    if (std::ranges::find(used, name) == used.end() && !source.table.column(name).text)
      left_out.push_back(in_quotes(name));
  }
  if (!left_out.empty()) {
    info.warnings.push_back(
        fmt::format("These columns look like identifiers or times, so '.' leaves them out; add one "
                    "by name to model it: {}.",
                    fmt::join(left_out, ", ")));
  }
  info.priors = {fmt::format("Normal(0, 1) for each of a row's {} latent units", network.latent)};
  RowMatrix encoded = encode(*info.design, network.features, source.table, source.rows);
  return Model(
      std::make_shared<AutoencoderModel>(std::move(info), std::move(network), std::move(encoded)));
}

}  // namespace cuelbo::detail
