// vae(., latent=4): its options, its training plan, and what its fit reports.
#include <fmt/format.h>

#include <numeric>

#include "base/records.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "cuelbo/names.hpp"
#include "cuelbo/score.hpp"
#include "math/verdict.hpp"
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
  const UniformPosition position =
      positions_for(training_origin(options.training.checkpoint).version,
                    Random(options.seed, Purpose::hold_out), options.seed);
  for (std::size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[position(0, i)]);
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

/// A bound of all the rows, which is the sum of each one's. Rows differ, so their spread says
/// nothing of its error. That is tested on two more estimates of each of some rows.
class SummedBound {
 public:
  SummedBound(RowFigure (*figure)(const kernels::RowSummary&, Index), Index k)
      : figure_(figure), k_(k) {}

  void add(const RowSummaries& rows) {
    for (const kernels::RowSummary& row : rows) total_ += figure_(row, k_);
    rows_ += size_of(rows);
  }

  /// With `widens`, the error grows to match the differences between the two.
  [[nodiscard]] Estimate estimate(const RowSummaries& first, const RowSummaries& second,
                                  bool widens) const {
    constexpr double kLeastVariance = 1e-12;
    kernels::Moments z_scores;
    double observed = 0;
    double expected = 0;
    for (std::size_t i = 0; i < first.size(); ++i) {
      const RowFigure a = figure_(first[i], k_);
      const RowFigure b = figure_(second[i], k_);
      const double variance = a.variance + b.variance + kLeastVariance;
      z_scores = merge(z_scores, {.count = 1, .mean = (a.value - b.value) / std::sqrt(variance)});
      observed += std::pow(a.value - b.value, 2);
      expected += variance;
    }
    const double variance = total_.variance * (widens ? std::max(observed / expected, 1.0) : 1);
    return kernels::allow_for_rounding(Estimate{.value = total_.value,
                                                .standard_error = std::sqrt(variance),
                                                .reliable = error_is_reliable(z_scores),
                                                .samples = rows_ * k_,
                                                .gradient = {}});
  }

 private:
  RowFigure (*figure_)(const kernels::RowSummary&, Index);
  Index k_;
  Index rows_ = 0;
  RowFigure total_;
};

/// The encoder's q of each row's latent units, with the decoder that is trained beside it.
class AutoencoderQ final : public NetworkQ {
 public:
  AutoencoderQ(const Job& job, const Autoencoder& untrained, const RowMatrix& encoded)
      : job_(job),
        columns_(job.model.info().design->columns),
        encoded_(encoded),
        network_(std::make_shared<Autoencoder>(untrained)),
        per_row_(choose_objective(*job.model.target(), job.options)),
        split_(split_rows(encoded.rows(), job.options)),
        plan_(make_plan()),
        units_(Eigen::ArrayXXd::Zero(untrained.latent, 3)) {}

  [[nodiscard]] const TrainingPlan& plan() const override { return plan_; }
  [[nodiscard]] std::unique_ptr<MinibatchObjective> make_objective() const override {
    return std::make_unique<AutoencoderObjective>(job_.session.backend(), *network_, encoded_,
                                                  split_.validation, per_row_, plan_,
                                                  job_.options.seed);
  }

  /// The bounds are the true ones of all the rows, whatever was trained on.
  Bounds adopt(std::vector<double> weights) override {
    constexpr Index kPartRows = 1 << 14;
    network_->weights = std::move(weights);
    const Index rows = encoded_.rows();
    const Index repeated = std::clamp<Index>(rows, 64, 256);
    const Index k = std::max<Index>(job_.options.k, 2);
    job_.session.begin("estimating bounds", rows + 2 * repeated);
    RowEstimator estimator(job_.session, *network_, {.seed = job_.options.seed, .bound_draws = k});
    SummedBound elbo(mean_log_weight, k);
    SummedBound iw_bound(log_mean_weight, k);
    for (Index first = 0; first < rows; first += kPartRows) {
      const RowEstimates part =
          estimator.estimate(encoded_.middleRows(first, std::min(kPartRows, rows - first)), first);
      elbo.add(part.encoded);
      iw_bound.add(part.encoded);
      add_units(part.q);
    }
    units_ /= static_cast<double>(rows);

    RowMatrix sample(repeated, encoded_.cols());
    for (Index i = 0; i < repeated; ++i) sample.row(i) = encoded_.row(i * rows / repeated);
    const RowSummaries first = estimator.estimate(sample, rows).encoded;
    const RowSummaries second = estimator.estimate(sample, rows + repeated).encoded;
    // The delta method misses variance where a few draws dominate a row's weights.
    return {.elbo = elbo.estimate(first, second, /*widens=*/false),
            .iw_bound = iw_bound.estimate(first, second, /*widens=*/true),
            .k = k};
  }

  [[nodiscard]] Details describe(const Fitted& fitted, const Integral& /*integral*/) override {
    Details details;
    details.findings.add(doubt::kOptimisedWeights);
    if (const Bound::Kind kind = job_.options.bound.kind; kind != Bound::Kind::elbo) {
      details.notes.push_back(
          fmt::format("It was trained on the {} bound, which the trace follows.", name(kind)));
    }
    details.tables.push_back({"columns", list_columns()});
    describe_units(fitted.bounds.elbo, details);
    calibrate(details);
    details.network = network_;
    return details;
  }

 private:
  [[nodiscard]] TrainingPlan make_plan() const {
    const FitOptions& options = job_.options;
    const ModelInfo& info = job_.model.info();
    const Index batch_rows = batch_rows_of(options);
    require_between<Index>("batch_rows times k", batch_rows * per_row_.k, 1, Index{1} << 20);
    Hash hash;
    for (const DesignColumn& column : columns_) hash.add_text(column.name);
    hash.add_text(info.call)
        .add(info.observations.fingerprint)
        .add_all(std::vector{static_cast<Index>(options.bound.kind), per_row_.k,
                             static_cast<Index>(per_row_.rule)})
        .add_number(options.bound.parameter);
    return {.shapes = network_->shapes(),
            .start = starting_weights(*network_, options.seed),
            .rows = split_.training,
            .batch_rows = batch_rows,
            .round_steps = round_steps(options, size_of(split_.training), 64),
            .rate = options.training.rate.value_or(network_->hidden.empty() ? 0.02 : 0.003),
            .warm_up = options.training.warm_up.value_or(200),
            .tolerance = 0.002 + 3e-4 * static_cast<double>(network_->columns()),
            .fingerprint = hash.value()};
  }

  void add_units(const Matrix& q) {
    const Eigen::ArrayXXd means = q.topRows(network_->latent);
    const Eigen::ArrayXXd log_sds =
        q.bottomRows(network_->latent).unaryExpr(&kernels::bounded_log_sd<double>);
    units_.col(0) += means.rowwise().sum();
    units_.col(1) += means.square().rowwise().sum();
    units_.col(2) += (0.5 * (means.square() + (2 * log_sds).exp() - 1) - log_sds).rowwise().sum();
  }

  void describe_units(const Estimate& elbo, Details& details) const {
    const Index latent = network_->latent;
    const auto rows = static_cast<double>(encoded_.rows());
    const Eigen::ArrayXd variances = units_.col(1) - units_.col(0).square();
    const Index active = (variances > kActiveVariance).count();
    const double kl = units_.col(2).sum();
    const double error = elbo.standard_error / rows;
    details.figures = {{"elbo_per_row", elbo.value / rows, error},
                       {"reconstruction_per_row", elbo.value / rows + kl, error},
                       {"kl_per_row", kl, 0},
                       {"active_units", static_cast<double>(active), 0}};
    std::vector<double> numbers(to_size(latent));
    std::iota(numbers.begin(), numbers.end(), 1);
    details.tables.push_back({"latents", Table()
                                             .add_numbers("unit", numbers)
                                             .add_numbers("variance", flatten(variances))
                                             .add_numbers("kl", flatten(units_.col(2)))});
    if (active == latent) return;
    details.findings.add(active == 0 ? doubt::kCollapsed : doubt::kPartlyCollapsed,
                         {{"inactive", latent - active}, {"units", latent}});
  }

  /// Scores the validation rows both ways, for the thresholds and the gaps.
  void calibrate(Details& details) {
    const RowMatrix rows =
        encoded_(std::span(split_.validation)
                     .first(to_size(std::min(size_of(split_.validation), kMostValidationRows))),
                 Eigen::all);
    job_.session.begin("scoring the validation rows", 2 * rows.rows());
    GapTotals gaps;
    for (const bool refine : {false, true}) {
      const RowEstimateOptions wanted{.seed = ~job_.options.seed,
                                      .bound_draws = refine ? kGapDraws : 0,
                                      .refine = refine,
                                      .score_draws = ScoreOptions().k};
      const RowEstimates a = RowEstimator(job_.session, *network_, wanted).estimate(rows);
      std::vector<double>& scores = network_->ordinary.at(refine ? 1 : 0);
      for (const kernels::RowSummary& row : a.scored) scores.push_back(-row.log_mean_weight);
      std::ranges::sort(scores);
      if (!refine) continue;
      gaps.add(a, wanted);
      for (Index j = 0; Feature& f : network_->features) {
        std::vector<double> surprisals = flatten(a.surprisals.row(j++));
        std::ranges::nth_element(surprisals, surprisals.begin() + rows.rows() / 2);
        f.typical = surprisals[surprisals.size() / 2];
      }
    }
    for (Figure& part : gaps.figures("validation_")) details.figures.push_back(std::move(part));
    if (!split_.kept_back) return details.findings.add(doubt::kNoValidationRows);
    details.notes.push_back(
        fmt::format("The validation figures are for a row, on average, of {} that were kept back.",
                    rows.rows()));
  }

  [[nodiscard]] Table list_columns() const {
    std::vector<std::string> names;
    std::vector<std::string> outputs;
    Matrix numbers = Matrix::Constant(network_->columns(), 3, kernels::kNotANumber);
    const auto noises = std::span(network_->weights).last(to_size(network_->noises()));
    for (const Feature& f : network_->features) {
      const DesignColumn& column = columns_[names.size()];
      const double noise = f.least_noise + std::exp(noises[names.size() % noises.size()]);
      if (has_noise(f.output))
        numbers.row(size_of(names)) << column.centre, column.scale, noise * column.scale;
      names.push_back(column.name);
      outputs.emplace_back(output_name(f.output));
    }
    return Table()
        .add_text("column", names)
        .add_text("output", outputs)
        .add_numbers("centre", flatten(numbers.col(0)))
        .add_numbers("scale", flatten(numbers.col(1)))
        .add_numbers("noise", flatten(numbers.col(2)));
  }

  const Job& job_;
  const std::vector<DesignColumn>& columns_;
  const RowMatrix& encoded_;
  std::shared_ptr<Autoencoder> network_;
  RowObjective per_row_;
  Split split_;
  TrainingPlan plan_;
  /// For each latent unit, the rows' average of its mean, of that squared, and of its KL term.
  Eigen::ArrayXXd units_;
};

class AutoencoderModel final : public NetworkModel {
 public:
  AutoencoderModel(ModelInfo info, Autoencoder network, RowMatrix encoded)
      : NetworkModel(std::move(info)),
        untrained_(std::move(network)),
        encoded_(std::move(encoded)) {}

  [[nodiscard]] std::vector<OptionGroup> options() const override {
    return {OptionGroup::bound, OptionGroup::encoder};
  }
  [[nodiscard]] Workload fit_workload(const FitOptions& options) const override {
    const Index rows = encoded_.rows();
    return training_workload(options, untrained_.shapes(), round_steps(options, rows, 64),
                             options.bound.k,
                             rows * options.k + std::min(rows, kMostValidationRows) * 200);
  }
  [[nodiscard]] std::unique_ptr<NetworkQ> initialise(const Job& job) const override {
    return std::make_unique<AutoencoderQ>(job, untrained_, encoded_);
  }

 private:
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
