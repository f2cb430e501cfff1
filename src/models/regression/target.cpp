#include "models/regression/target.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/predictive.hpp"
#include "models/regression/condensed.hpp"
#include "models/regression/expected.hpp"
#include "models/regression/g_prior.hpp"
#include "models/regression/row_terms.hpp"

namespace cuelbo {
namespace detail {
namespace {

void observe_rows(const RegressionSpec& spec, Regression& r) {
  const LikelihoodTraits& traits = r.traits();
  r.shift.reserve(spec.response.size());
  r.observed.reserve(2 * spec.response.size());
  std::map<double, double> repeats;
  long double constant = 0;  // equal terms would all round the same way in double
  for (std::size_t i = 0; i < spec.response.size(); ++i) {
    const kernels::Observation row = spec.trials.empty()
                                         ? traits.observe(spec.response[i])
                                         : traits.observe(spec.response[i], spec.trials[i]);
    r.shift.push_back((spec.offset.empty() ? 0 : spec.offset[i]) - row.anchor);
    r.observed.push_back(row.row.first);
    r.observed.push_back(row.row.second);
    constant += row.constant;
    if (traits.is_transformed) r.log_jacobian += traits.transform(spec.response[i]).log_jacobian;
    if (r.kernel->needs_counts) ++repeats[row.row.first];
  }
  r.constant = static_cast<double>(constant);
  for (const auto& [count, times] : repeats) {
    r.counts.push_back(count);
    r.repeats.push_back(times);
  }
}

class RegressionTarget final : public Density, public Expandable, public Pointwise {
 public:
  explicit RegressionTarget(RegressionSpec spec)
      : Density(std::move(spec.info)), seen_(observed_rows(spec)) {
    const double constant = spec.g_prior ? express_g_prior(spec) : 0;
    r_ = make_kernel_form(spec);
    r_.constant += constant;
  }
  /// For a model that is made from another, and has no observed rows of its own.
  RegressionTarget(ModelInfo own, Regression r) : Density(std::move(own)), r_(std::move(r)) {}

  [[nodiscard]] std::optional<Model> condensed(Backend& backend) const override {
    std::optional<Regression> few = condense_rows(r_, backend);
    if (!few) return {};
    return Model(std::make_shared<RegressionTarget>(info(), std::move(*few)));
  }

  [[nodiscard]] std::unique_ptr<Expansion> expand(Backend& backend) const override {
    return r_.is_large() ? expand_regression(r_, backend) : nullptr;
  }

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return bind_regression(r_, backend);
  }

  [[nodiscard]] Abilities abilities() const override {
    // A g-prior is among the rows.
    return {.likelihood = !r_.g_prior,
            .rows = r_.g_prior ? 0 : r_.rows,
            .local_noise = true,
            .log_concave = is_log_concave(r_),
            .concave_unless_strained = is_concave_unless_strained(r_),
            .has_shelf = r_.traits().has_shelf()};
  }

  [[nodiscard]] const Regression* regression() const { return r_.g_prior ? nullptr : &r_; }

  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override { return r_.stated_priors; }
  [[nodiscard]] std::vector<Marginal> data_estimates(Backend& backend) const override {
    std::vector<Marginal> estimates = laplace_marginals(r_, backend);
    for (std::size_t j = 0; j < estimates.size(); ++j)
      estimates[j].name = info().parameters[j].name;
    return estimates;
  }

  [[nodiscard]] std::vector<NamedDensity> priors() const override {
    return list_priors(r_, info());
  }
  [[nodiscard]] std::optional<Model> with_priors(
      std::span<const kernels::PriorDensity> priors) const override {
    return Model(std::make_shared<RegressionTarget>(info(), replace_priors(r_, priors)));
  }

  [[nodiscard]] std::shared_ptr<const Predictive> predictive(
      const WeightedSample& /*sample*/) const override {
    return std::make_shared<const Predictive>(
        Predictive{.kind = "regression", .likelihood = r_.likelihood});
  }

  [[nodiscard]] const Pointwise* pointwise() const override {
    return seen_.response.empty() ? nullptr : this;
  }
  [[nodiscard]] const ObservedRows& observed() const override { return seen_; }
  void visit(Index block, const Matrix& unknowns, const UseRow& use) const override {
    const RowTerms terms(r_, unknowns, r_.features);
    const auto [first, count] = rows_in(block);
    for (Index row = first; row < first + count; ++row) {
      const Vector centred = terms.centred(row);
      Vector logs = terms.rest(row, constant_of(r_, seen_, row));
      for (Index draw = 0; draw < logs.size(); ++draw)
        logs[draw] += terms.term(row, centred[draw], draw).value;
      use(row, logs);
    }
  }
  [[nodiscard]] std::optional<Model> without_row(Index row) const override {
    if (seen_.response.size() < 2) return {};
    return Model(
        std::make_shared<RegressionTarget>(info(), drop_row(r_, row, constant_of(r_, seen_, row))));
  }

  [[nodiscard]] Guess guess(Backend& backend) const override { return laplace_guess(r_, backend); }

  [[nodiscard]] double cost() const override { return r_.cost(); }
  [[nodiscard]] Workload draw_workload() const override {
    return {.operations = cost(),
            .bytes = 8 * static_cast<double>(r_.design.size() + r_.coded.values.size())};
  }

  [[nodiscard]] Workload fit_workload(const FitOptions& options) const override {
    if (!r_.is_large()) return Density::fit_workload(options);
    // Each of a few Newton steps costs about as much as a draw for each unknown.
    constexpr double kSteps = 6;
    constexpr double kUsualDraws = 1000;
    constexpr double kUsualPasses = 30;
    return draw_workload().times(kUsualDraws + kSteps * static_cast<double>(dim()), kUsualPasses);
  }

 private:
  ObservedRows seen_;
  Regression r_;
};

}  // namespace

ScalarKernel::Normaliser Regression::extra_terms(
    const kernels::PerExtra<double>& logs,
    const kernels::PerExtra<kernels::PriorDensity>& priors) const {
  ScalarKernel::Normaliser sum = kernel->normaliser(logs.items, tabulated());
  for (Index k = 0; k < extras(); ++k) {
    const kernels::LogSloped<double> prior = priors[k].at(logs[k]);
    sum.value += prior.value;
    sum.slopes[k] += prior.slope;
  }
  return sum;
}

double Regression::cost() const {
  constexpr Index kEntryCost = 4;
  return regression_cost(rows,
                         coded.empty() ? features : kEntryCost * static_cast<Index>(coded.width));
}

bool Regression::is_large() const {
  constexpr double kLeastCost = 3e4;
  return regression_cost(observations, features) >= kLeastCost;
}

Regression Regression::under_wide_priors() const {
  Regression wide = *this;
  wide.prior_mean = wide_priors.mean;
  wide.prior_sd = wide_priors.sd;
  wide.other_priors.clear();
  wide.extra_priors = wide_priors.extras;
  return wide;
}

bool is_log_concave(const Regression& regression) {
  // An extra can take up a conflict with a stated prior as noise, which makes a second mode.
  return is_concave_unless_strained(regression) &&
         (regression.extras() == 0 || regression.stated_priors.empty());
}

bool is_concave_unless_strained(const Regression& regression) {
  // With no more rows than columns, the noise can vanish, down a funnel.
  if (regression.extras() > 0 && regression.rows <= regression.features) return false;
  return regression.traits().concavity != kernels::Concavity::none &&
         std::ranges::none_of(regression.other_priors, [](const kernels::CoefficientPrior& prior) {
           return prior.density.form == kernels::PriorDensity::Form::student;
         });
}

Regression make_kernel_form(RegressionSpec& spec) {
  Regression r;
  r.likelihood = spec.likelihood;
  r.kernel = &r.traits().kernel_for(!spec.trials.empty());
  r.intercept = spec.intercept;
  r.g_prior = spec.g_prior;
  r.rows = r.observations = size_of(spec.response);
  r.features = static_cast<Index>(spec.features);
  r.design = std::move(spec.design);
  r.coded = std::move(spec.coded);
  r.prior_mean = std::move(spec.prior_mean);
  r.prior_sd = std::move(spec.prior_sd);
  r.other_priors = std::move(spec.other_priors);
  r.extra_priors = spec.extra_priors;
  r.stated_priors = std::move(spec.stated_priors);
  r.wide_priors = std::move(spec.wide_priors);
  observe_rows(spec, r);
  return r;
}

const Regression* regression_of(const Model& model) {
  const auto* target = model.target()->offers<RegressionTarget>();
  return target == nullptr ? nullptr : target->regression();
}

Model make_regression_model(RegressionSpec spec) {
  return Model(std::make_shared<RegressionTarget>(std::move(spec)));
}

}  // namespace detail

Model make_regression(const RegressionArrays& arrays) {
  return detail::make_regression_model(detail::specify_regression(arrays));
}

}  // namespace cuelbo
