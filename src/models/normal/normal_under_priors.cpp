#include <fmt/format.h>

#include "models/common/support.hpp"
#include "models/normal/normal_model.hpp"

namespace cuelbo::detail {
namespace {

struct NormalProblem {
  double rows = 0;
  Moments y;
  NormalGamma conjugate;
  std::optional<Prior> mu;  ///< If unset, the conjugate prior's, given sigma.
  Prior sigma;
};

/// The unknowns are mu and log sigma.
class NormalEvaluator final : public HostEvaluator {
 public:
  explicit NormalEvaluator(const NormalProblem& problem) : p_(problem) {}

 private:
  Vector compute(const Matrix& z, Matrix* gradient) override {
    Vector values(z.cols());
    for (Index draw = 0; draw < z.cols(); ++draw) {
      const double mu = z(0, draw);
      const double log_sigma = z(1, draw);
      const double inverse = std::exp(-log_sigma);
      const kernels::LogSloped<double> of_sigma = p_.sigma.density.at(log_sigma);
      const kernels::LogSloped<double> of_mu =
          p_.mu ? p_.mu->density.at(mu)
                : kernels::LogSloped<double>{0.5 * std::log(p_.conjugate.weight), 0};
      // The conjugate prior of mu is one more row, of a smaller weight.
      const double weight = p_.mu ? 0 : p_.conjugate.weight;
      const double count = p_.rows + (p_.mu ? 0 : 1);
      const double from_data = (mu - p_.y.mean) * inverse;
      const double from_prior = (mu - p_.conjugate.mean) * inverse;
      const double squares = (p_.rows - 1) * std::pow(p_.y.sd * inverse, 2) +
                             p_.rows * from_data * from_data + weight * from_prior * from_prior;
      values[draw] = of_mu.value + of_sigma.value - 0.5 * squares -
                     count * (log_sigma + kernels::kHalfLogTwoPi);
      if (gradient == nullptr) continue;
      gradient->col(draw) << of_mu.slope - (p_.rows * from_data + weight * from_prior) * inverse,
          of_sigma.slope + squares - count;
    }
    return values;
  }

  const NormalProblem& p_;
};

class NormalUnderPriors final : public Density {
 public:
  NormalUnderPriors(ModelInfo info, NormalProblem problem, std::vector<StatedPrior> stated)
      : Density(std::move(info)), p_(std::move(problem)), stated_(std::move(stated)) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& /*backend*/) const override {
    return std::make_unique<NormalEvaluator>(p_);
  }
  [[nodiscard]] Abilities abilities() const override { return {.calls_back = Memory::host}; }
  [[nodiscard]] Guess guess(Backend& /*backend*/) const override {
    const double sd = p_.y.sd > 0 ? p_.y.sd : std::exp(p_.sigma.mode());
    return {.mean = {p_.y.mean, std::log(sd)},
            .cholesky = {sd / std::sqrt(p_.rows), 0, 0, 1 / std::sqrt(2 * p_.rows + 2)}};
  }
  [[nodiscard]] double cost() const override { return 200; }

  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override { return stated_; }
  [[nodiscard]] std::vector<Marginal> data_estimates(Backend& /*backend*/) const override {
    if (p_.y.sd == 0) return {};
    return {{.name = "mu", .mean = p_.y.mean, .sd = p_.y.sd / std::sqrt(p_.rows)},
            {.name = "sigma", .mean = p_.y.sd, .sd = p_.y.sd / std::sqrt(2 * (p_.rows - 1))}};
  }

 private:
  NormalProblem p_;
  std::vector<StatedPrior> stated_;
};

}  // namespace

Model make_normal_under_priors(ModelInfo info, const Moments& y, const NormalGamma& conjugate,
                               std::span<const NamedPrior> named) {
  GivenPriors given(named);
  NormalProblem problem;
  problem.rows = static_cast<double>(info.observations.rows);
  problem.y = y;
  problem.conjugate = conjugate;
  problem.mu = given.take("mu", kAnyNumber);
  const std::optional<Prior> sigma = given.take("sigma", kAboveZero);
  given.refuse_unknown();
  problem.sigma =
      sigma ? *sigma : make_prior("inverse_gamma", {conjugate.shape, conjugate.rate}).of_root();

  std::vector<StatedPrior> stated;
  if (problem.mu) stated.push_back({.name = "mu", .prior = *problem.mu});
  if (sigma) stated.push_back({.name = "sigma", .prior = *sigma});
  const std::string mu_text = problem.mu ? problem.mu->text : conjugate.describe_mean();
  info.parameters = {{.name = "mu", .prior = mu_text},
                     {.name = "sigma", .prior = problem.sigma.text, .positive = true}};
  return Model(
      std::make_shared<NormalUnderPriors>(std::move(info), std::move(problem), std::move(stated)));
}

}  // namespace cuelbo::detail
