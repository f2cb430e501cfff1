#include "models/groups/effects.hpp"

#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <numeric>

#include "core/slices.hpp"
#include "estimate/points.hpp"
#include "infer/common/quantiles.hpp"
#include "infer/fitters/optimise.hpp"
#include "models/common/source.hpp"

namespace cuelbo::detail {
namespace {

using kernels::Effects;

/// In nats, over all the groups.
constexpr double kQuadratureTolerance = 0.003;
constexpr double kHarmlessQuadrature = 0.05;

bool has_normal_noise(const Grouped& data) { return data.rows.traits().has_normal_errors(); }

/// Of the coefficients, tau and the likelihood's own parameters.
class GroupedDensity final : public Density, public Slices {
 public:
  GroupedDensity(ModelInfo info, std::shared_ptr<const Grouped> data,
                 Marginalisation marginalisation)
      : Density(std::move(info)),
        data_(std::move(data)),
        marginalisation_(std::move(marginalisation)) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return std::make_unique<GroupedEvaluator>(*data_, marginalisation_, backend);
  }

  [[nodiscard]] Abilities abilities() const override {
    return {.concave_unless_strained = is_concave_unless_strained(data_->rows),
            .has_shelf = data_->rows.traits().has_shelf()};
  }

  /// Where a slope within the groups differs from that between them, tau has a mode for each.
  [[nodiscard]] Index sliced_unknown() const override { return data_->rows.features; }
  [[nodiscard]] std::vector<double> slice_places() const override {
    std::vector<double> places{0.01, 0.05, 0.15, 0.4, 1, 2, 4, 10};
    for (double& own : places) own = std::log(own * data_->spread);
    return places;
  }

  /// Narrow, about the mode without the effects.
  [[nodiscard]] Guess guess(Backend& backend) const override {
    const Guess plain = laplace_guess(data_->rows, backend);
    const Index features = data_->rows.features;
    std::vector<double> sds = flatten(as_rows(plain.cholesky, size_of(plain.mean)).diagonal());
    Guess own{plain.mean, {}, false};
    const bool has_scale = data_->rows.traits().has_scale();
    own.mean.insert(
        own.mean.begin() + features,
        std::min(has_scale ? plain.mean[to_size(features)] : 0, data_->tau_prior.mode()) - 0.5);
    sds.insert(sds.begin() + features, 0.3 / std::sqrt(data_->groups()));
    own.cholesky = flatten(Matrix(as_vector(sds).asDiagonal()));
    return own;
  }

  [[nodiscard]] double cost() const override {
    return static_cast<double>((data_->rows.rows + data_->groups()) *
                               (data_->rows.features + 50 * (marginalisation_.nodes + 8)));
  }
  [[nodiscard]] Workload draw_workload() const override {
    const Index crew = widest_crew(data_->rows.rows / data_->groups(), data_->dim());
    return {.operations = cost(),
            .span = cost() / static_cast<double>(data_->groups() * crew),
            .in_double = true};
  }

 private:
  std::shared_ptr<const Grouped> data_;
  Marginalisation marginalisation_;
};

/// At some draws of the unknowns: the log densities, and the moments of GroupedRows.
struct Probe {
  Vector values;
  RowMatrix moments;
};

Probe probe(Session& session, GroupedEvaluator& evaluator, const Matrix& draws) {
  const std::vector<double> centre = flatten(draws.rowwise().mean());
  const std::vector<double> deviations = flatten((draws.colwise() - as_vector(centre)).transpose());
  const Vector values =
      as_vector(evaluate_points(session, evaluator, {.centre = centre}, deviations).log_densities);
  return {values, evaluator.moments()};
}
/// A normal for each effect, centred or not.
class NormalEffects final : public ConditionalQ {
 public:
  /// It starts from the `moments` of the integrated effects, at these draws.
  NormalEffects(const Job& job, std::shared_ptr<const Grouped> data, Marginalisation how,
                bool mean_field, const Matrix& draws, const RowMatrix& moments)
      : job_(job), data_(std::move(data)), how_(std::move(how)), mean_field_(mean_field) {
    Eigen::RowVectorXd units = Eigen::RowVectorXd::Ones(draws.cols());
    if (how_.effects == Effects::noncentred)
      units = (-draws.row(data_->rows.features).array()).exp();
    how_.guides.resize(data_->groups(), data_->dim() + 2);
    how_.guides << (every_other(moments, 1) * units.cwiseAbs2().asDiagonal())
                       .cwiseInverse()
                       .rowwise()
                       .mean()
                       .cwiseInverse()
                       .cwiseSqrt(),
        regress(every_other(moments, 0) * units.asDiagonal(), draws);
  }

  [[nodiscard]] Model density() const override {
    return marginalise_effects(job_.model.info(), data_, how_);
  }
  [[nodiscard]] std::string name() const override {
    return std::string(kEffects[static_cast<std::size_t>(how_.effects)]);
  }

  /// Newton steps for every group's q at once, halved until the bound rises. Returns the gain.
  double improve(const Distribution& unknowns) override {
    const Matrix draws = matched_draws(job_.session, unknowns, 64, job_.options.seed);
    GroupedEvaluator evaluator(*data_, how_, job_.session.backend(), true);
    Probe now = probe(job_.session, evaluator, draws);
    const double first = now.values.mean();
    double length = 1;
    for (int step = 0; step < 20 && length > 0.01; ++step) {
      const Eigen::ArrayXd variances = how_.guides.col(0).array().square();
      const Eigen::ArrayXd curvatures =
          every_other(now.moments, 1).rowwise().mean().array().max(0.25 / variances);
      RowMatrix moved = how_.guides;
      moved.col(0).array() *= (variances * curvatures).pow(-length / 2);
      moved.rightCols(draws.rows() + 1) +=
          (length / curvatures).matrix().asDiagonal() * regress(every_other(now.moments, 0), draws);
      evaluator.set_guides(moved);
      Probe next = probe(job_.session, evaluator, draws);
      const double gain = next.values.mean() - now.values.mean();
      if (gain > 0) {
        how_.guides = std::move(moved);
        now = std::move(next);
      } else {
        length /= 2;
      }
      if (std::abs(gain) < 1e-3) break;
    }
    return now.values.mean() - first;
  }

 private:
  /// The least-squares line of each row of `values` on the matched draws: its intercept, then
  /// slopes.
  [[nodiscard]] RowMatrix regress(const RowMatrix& values, const Matrix& draws) const {
    const Vector centre = draws.rowwise().mean();
    const Matrix deviations = draws.colwise() - centre;
    RowMatrix line = RowMatrix::Zero(values.rows(), draws.rows() + 1);
    if (!mean_field_) {
      const Vector units = deviations.rowwise().norm().cwiseInverse();
      const Matrix scaled = units.asDiagonal() * deviations;
      line.rightCols(draws.rows()) =
          values *
          (units.asDiagonal() * (scaled * scaled.transpose()).llt().solve(scaled)).transpose();
    }
    line.col(0) = values.rowwise().mean() - line.rightCols(draws.rows()) * centre;
    return line;
  }

  const Job& job_;
  std::shared_ptr<const Grouped> data_;
  Marginalisation how_;
  bool mean_field_;
};

/// Each effect's posterior given the unknowns, by adaptive Gauss-Hermite quadrature.
class IntegratedEffects final : public LocalQ {
 public:
  IntegratedEffects(const Job& job, std::shared_ptr<const Grouped> data,
                    const EffectsOptions& options)
      : job_(job),
        data_(std::move(data)),
        options_(options),
        nodes_(default_nodes(*data_, options, kNodeCounts[1])) {}

  [[nodiscard]] Model density() const override {
    return marginalise_effects(job_.model.info(), data_, {.nodes = nodes_});
  }
  [[nodiscard]] std::string name() const override { return std::string(kEffects[0]); }
  [[nodiscard]] Guess start() override {
    return density_of(density()).guess(job_.session.backend());
  }

  void calibrate(const Distribution& unknowns) override {
    if (has_normal_noise(*data_)) return;
    const Matrix draws = matched_draws(job_.session, unknowns, 8, job_.options.seed).leftCols(8);
    for (const Index count : kNodeCounts) {
      nodes_ = options_.nodes.value_or(count);
      error_ = (probe_with(nodes_, draws).values - probe_with(2 * nodes_ + 1, draws).values)
                   .cwiseAbs()
                   .mean();
      if (options_.nodes || error_ < kQuadratureTolerance) return;
    }
  }

  [[nodiscard]] bool is_accurate() const override { return error_ < kQuadratureTolerance; }

  [[nodiscard]] std::vector<Alternative> alternatives(const Distribution& unknowns) override {
    const Matrix draws = matched_draws(job_.session, unknowns, 64, job_.options.seed);
    moments_ = probe_with(nodes_, draws).moments;
    const bool mean_field = job_.options.family == Family::mean_field ||
                            job_.options.family == Family::softplus ||
                            unknowns.dim() > Index{kMostFullRank};
    const Distribution start =
        Normal::from(unknowns).convert(mean_field ? Family::mean_field : Family::full_rank);
    std::vector<Alternative> all;
    for (const Effects form : {Effects::centred, Effects::noncentred}) {
      if (options_.form.value_or(form) != form) continue;
      all.push_back({.conditional = std::make_unique<NormalEffects>(
                         job_, data_, Marginalisation{.effects = form, .nodes = nodes_}, mean_field,
                         draws, moments_),
                     .start = start,
                     .wanted = options_.form.has_value()});
    }
    return all;
  }

  [[nodiscard]] Details describe(const Fitted& fitted, const Integral& /*integral*/) override {
    Details details;
    details.tables.push_back({"groups", group_table(moments_)});
    details.notes.push_back(
        fmt::format("The ELBO has the effects {}. The evidence and the posterior have them "
                    "integrated, with {} nodes.",
                    fitted.bounds.form, nodes_));
    if (!is_accurate()) details.added_error = error_;
    if (!(error_ < kHarmlessQuadrature))
      details.findings.add(doubt::kQuadrature, {{"nats", error_}});
    return details;
  }

 private:
  Probe probe_with(Index nodes, const Matrix& draws) {
    GroupedEvaluator evaluator(*data_, {.nodes = nodes}, job_.session.backend(), true);
    return probe(job_.session, evaluator, draws);
  }

  [[nodiscard]] Table group_table(const RowMatrix& moments) const {
    const auto [means, sds] = pool_moments(moments);
    std::vector<double> sizes(data_->group_rows.size());
    std::adjacent_difference(data_->group_rows.begin(), data_->group_rows.end(), sizes.begin());
    sizes.erase(sizes.begin());
    const double reach = sds_covering(job_.options.coverage);
    return with_labels(Table().add_text(data_->label, data_->levels),
                       Table()
                           .add_numbers("rows", sizes)
                           .add_numbers("effect", flatten(means))
                           .add_numbers("sd", flatten(sds))
                           .add_numbers("low", flatten(means - reach * sds))
                           .add_numbers("high", flatten(means + reach * sds)));
  }

  const Job& job_;
  std::shared_ptr<const Grouped> data_;
  EffectsOptions options_;
  Index nodes_;
  double error_ = 0;   ///< How far twice as many nodes move the log density.
  RowMatrix moments_;  ///< Under the unknowns' final q.
};

}  // namespace

Index default_nodes(const Grouped& data, const EffectsOptions& options, Index otherwise) {
  return options.nodes.value_or(has_normal_noise(data) ? 3 : otherwise);
}

Model marginalise_effects(const ModelInfo& info, std::shared_ptr<const Grouped> data,
                          Marginalisation how) {
  return Model(std::make_shared<GroupedDensity>(info, std::move(data), std::move(how)));
}

std::unique_ptr<LocalQ> integrate_effects(const Job& job, std::shared_ptr<const Grouped> data,
                                          const EffectsOptions& options) {
  return std::make_unique<IntegratedEffects>(job, std::move(data), options);
}

}  // namespace cuelbo::detail
