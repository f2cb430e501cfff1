#include "models/regression_target.hpp"

#include <cmath>
#include <map>

#include "cuelbo/error.hpp"

namespace cuelbo {
namespace detail {
namespace {

using kernels::AnyLikelihood;

AnyLikelihood choose_likelihood(const RegressionSpec& spec) {
  switch (spec.likelihood) {
    case Likelihood::logistic:
      return spec.trials.empty() ? AnyLikelihood::of<kernels::Logistic>()
                                 : AnyLikelihood::of<kernels::Binomial>();
    case Likelihood::probit:
      return AnyLikelihood::of<kernels::Probit>();
    case Likelihood::poisson:
      return AnyLikelihood::of<kernels::Poisson>();
    case Likelihood::negbin:
      return AnyLikelihood::of<kernels::NegativeBinomial>();
    case Likelihood::gaussian:
      return AnyLikelihood::of<kernels::Gaussian>();
    case Likelihood::student:
      return AnyLikelihood::of<kernels::Student>();
    case Likelihood::gamma:
      return AnyLikelihood::of<kernels::Gamma>();
  }
  throw InputError("the likelihood is not one of Likelihood's values");
}

template <class L>
void observe_rows(const RegressionSpec& spec, Regression& r) {
  r.has_dispersion = L::kHasDispersion;
  r.shift.reserve(spec.response.size());
  r.observed.reserve(2 * spec.response.size());
  std::map<double, double> repeats;
  long double constant = 0;  // equal terms would all round the same way in double
  for (std::size_t i = 0; i < spec.response.size(); ++i) {
    const kernels::Observation row =
        L::observe(spec.response[i], spec.trials.empty() ? 1 : spec.trials[i]);
    r.shift.push_back((spec.offset.empty() ? 0 : spec.offset[i]) - row.anchor);
    r.observed.push_back(row.row.first);
    r.observed.push_back(row.row.second);
    constant += row.constant;
    if (L::kNeedsCounts) ++repeats[spec.response[i]];
  }
  r.constant = static_cast<double>(constant);
  for (const auto& [count, times] : repeats) {
    r.counts.push_back(count);
    r.repeats.push_back(times);
  }
}

class RegressionTarget final : public Target {
 public:
  explicit RegressionTarget(RegressionSpec spec) : Target(std::move(spec.info)) {
    r_.likelihood = choose_likelihood(spec);
    r_.rows = size_of(spec.response);
    r_.features = static_cast<Index>(spec.features);
    r_.design = std::move(spec.design);
    r_.prior_mean = std::move(spec.prior_mean);
    r_.prior_sd = std::move(spec.prior_sd);
    r_.dispersion_prior_scale = spec.dispersion_prior_scale;
    r_.likelihood.visit([&](auto chosen) { observe_rows<decltype(chosen)>(spec, r_); });
  }

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return bind_regression(r_, backend);
  }

  [[nodiscard]] Abilities abilities() const override {
    return {.likelihood = true, .rows = r_.rows, .local_noise = true};
  }

  [[nodiscard]] Guess guess() const override { return laplace_guess(r_); }

  [[nodiscard]] double cost() const override {
    constexpr Index kTermCost = 25;
    return static_cast<double>(r_.rows * (r_.features + kTermCost));
  }

 private:
  Regression r_;
};

}  // namespace
}  // namespace detail

std::vector<Model> make_models(const Table& table, const std::vector<std::string>& calls,
                               const ModelOptions& options) {
  std::vector<Model> models;
  for (detail::RegressionSpec& spec : detail::specify_regressions(table, calls, options)) {
    models.emplace_back(std::make_shared<detail::RegressionTarget>(std::move(spec)));
  }
  return models;
}

Model make_model(const Table& table, std::string_view call, const ModelOptions& options) {
  return make_models(table, {std::string(call)}, options).front();
}

Model make_regression(const RegressionArrays& arrays) {
  return Model(std::make_shared<detail::RegressionTarget>(detail::specify_regression(arrays)));
}

}  // namespace cuelbo
