// normal(y): y ~ N(mu, 1 / tau), mu ~ N(mean_prior, 1 / (mean_weight tau)), tau ~ Gamma(shape,
// rate), with q(mu) q(tau).
#include <fmt/format.h>

#include <boost/random/gamma_distribution.hpp>

#include "base/variates.hpp"
#include "infer/fitters/coordinate_ascent.hpp"
#include "math/verdict.hpp"
#include "models/common/source.hpp"
#include "models/common/support.hpp"
#include "models/normal/normal_model.hpp"

namespace cuelbo::detail {
namespace {

using kernels::kHalfLogTwoPi;

double log_gamma_normaliser(double shape, double rate) {
  return kernels::log_gamma(shape) - shape * std::log(rate);
}

/// The log joint is the log evidence plus the log of the exact posterior, so that is all q needs.
class NormalFactors final : public Factors {
 public:
  NormalFactors(const NormalGamma& posterior, double log_evidence, double first_precision)
      : shape(posterior.shape + 0.5),
        rate(shape / first_precision),
        p_(posterior),
        log_evidence_(log_evidence) {}

  double update() override {
    variance = rate / (p_.weight * shape);
    rate = p_.rate + 0.5 * p_.weight * variance;
    return log_weight(1, shape / rate, kernels::digamma(shape) - std::log(rate));
  }

  double draw(Random& random) const {
    const double noise = random.normal();
    const double tau = boost::random::gamma_distribution<double>(shape)(random) / rate;
    return log_weight(noise * noise, tau, std::log(tau));
  }

  double variance = 0;
  double shape;
  double rate;

 private:
  /// It is linear in each argument, so their means give the ELBO. `square` is mu's, standardised.
  [[nodiscard]] double log_weight(double square, double tau, double log_tau) const {
    const double log_posterior = (p_.shape - 0.5) * log_tau -
                                 tau * (p_.rate + 0.5 * p_.weight * variance * square) -
                                 p_.log_normaliser();
    const double log_q = (shape - 1) * log_tau - rate * tau - log_gamma_normaliser(shape, rate) -
                         0.5 * (square + std::log(variance)) - kHalfLogTwoPi;
    return log_evidence_ + log_posterior - log_q;
  }

  NormalGamma p_;
  double log_evidence_;
};

class NormalQ final : public FactorisedQ {
 public:
  NormalQ(const Job& job, const NormalGamma& prior, const NormalGamma& posterior, std::size_t rows)
      : job_(job),
        first_precision_(prior.shape / prior.rate),
        p_(posterior),
        log_evidence_(p_.log_normaliser() - prior.log_normaliser() -
                      kHalfLogTwoPi * static_cast<double>(rows)) {}

  Convergence search() override {
    ascent_ = ascend(job_, {.each = {1e-9, 1e-13}, .best = {1e-13, 1e-15}},
                     [&](int /*start*/, Random& /*random*/) {
                       return std::make_unique<NormalFactors>(p_, log_evidence_, first_precision_);
                     });
    return ascent_.convergence;
  }

  [[nodiscard]] std::optional<double> log_evidence() const override { return log_evidence_; }

  [[nodiscard]] std::optional<DrawsOfQ> draws() override {
    const auto draw = [this,
                       random = Random(job_.options.seed, Purpose::iw_bound)](Index count) mutable {
      std::vector<double> log_weights(to_size(count));
      for (double& own : log_weights) own = ascent_.as<NormalFactors>().draw(random);
      return log_weights;
    };
    return DrawsOfQ{.draw = draw, .bound = "elbo_by_monte_carlo"};
  }

  [[nodiscard]] Posterior posterior() const override {
    if (!has_variance()) return {};
    const double variance = p_.rate / (p_.shape - 1);
    const double log_ratio = kernels::log_gamma(p_.shape - 0.5) - kernels::log_gamma(p_.shape) +
                             0.5 * std::log(p_.shape - 1);
    // The ratio's logarithm tends to this, and rounding swamps it for a large shape.
    const double log_share = p_.shape > 1e4 ? -0.125 / (p_.shape - 1) : log_ratio;
    const auto draw = [&](Index count) {
      RandomVariates random(Random(job_.options.seed, Purpose::thinning));
      std::vector<double> values;
      for (Index i = 0; i < count; ++i) {
        const double sigma = std::sqrt(p_.rate / random.gamma(p_.shape));
        values.insert(values.end(),
                      {p_.mean + sigma / std::sqrt(p_.weight) * random.normal(), sigma});
      }
      return values;
    };
    return Posterior({{"mu", p_.mean, std::sqrt(variance / p_.weight)},
                      {"sigma", std::sqrt(variance) * std::exp(log_share),
                       std::sqrt(-variance * std::expm1(2 * log_share))}},
                     WeightedSample::Origin::exact, draw);
  }

  [[nodiscard]] Details describe(const Fitted& /*fitted*/, const Integral& /*integral*/) override {
    const auto& q = ascent_.as<NormalFactors>();
    Details details;
    details.tables.push_back({"factors", Table()
                                             .add_numbers("mu_mean", {p_.mean})
                                             .add_numbers("mu_variance", {q.variance})
                                             .add_numbers("tau_shape", {q.shape})
                                             .add_numbers("tau_rate", {q.rate})});
    details.notes = {"The ELBO, the log evidence and the posterior are in closed form."};
    if (!has_variance()) details.findings.add(doubt::kNoVariance);
    return details;
  }

 private:
  [[nodiscard]] bool has_variance() const { return p_.shape > 1; }

  const Job& job_;
  double first_precision_;
  NormalGamma p_;
  double log_evidence_;
  Ascent ascent_;
};

class NormalModel final : public Target, public Conjugate {
 public:
  NormalModel(ModelInfo info, const NormalGamma& prior, bool states_mean, std::vector<double> y)
      : Target(std::move(info)), prior_(prior), states_mean_(states_mean), y_(std::move(y)) {}

  /// At the data's own sd, since a conflict swells the fitted one.
  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override {
    if (!states_mean_) return {};
    const double sd = column_moments(y_, 1)[0].sd / std::sqrt(prior_.weight);
    if (!(sd > 1e-100 && sd < 1e100)) return {};
    const StatedPrior stated{.name = "mu", .prior = make_prior("normal", {prior_.mean, sd})};
    return {stated};
  }
  [[nodiscard]] std::vector<Marginal> data_estimates(Backend& /*backend*/) const override {
    const Moments moments = column_moments(y_, 1)[0];
    return {{"mu", moments.mean, moments.sd / std::sqrt(static_cast<double>(y_.size()))}};
  }

  [[nodiscard]] std::unique_ptr<FactorisedQ> factorise(const Job& job) const override {
    return std::make_unique<NormalQ>(job, prior_, posterior(job.session), y_.size());
  }

 private:
  [[nodiscard]] NormalGamma posterior(Session& session) const {
    constexpr Index kSlotValues = 1 << 14;
    Workspace workspace(session.backend());
    const Buffer y = session.backend().share(y_);
    const Index slots = kernels::ceil_div(size_of(y_), kSlotValues);
    auto* parts = workspace.zeros<kernels::Moments>(slots);
    session.backend().run(
        kernels::Tally{{slots, kSlotValues}, static_cast<double*>(y.get()), size_of(y_), 0, parts});
    const kernels::Moments m = merge_slots(workspace.fetch(parts, slots).data(), slots, false);
    const double weight = prior_.weight + m.count;
    const double distance = m.mean - prior_.mean;
    return {m.mean - distance * prior_.weight / weight, weight, prior_.shape + m.count / 2,
            prior_.rate + (m.squares + distance * distance * prior_.weight * m.count / weight) / 2};
  }

  NormalGamma prior_;
  bool states_mean_;
  std::vector<double> y_;
};

}  // namespace

double NormalGamma::log_normaliser() const {
  return log_gamma_normaliser(shape, rate) - 0.5 * std::log(weight) + kHalfLogTwoPi;
}

std::string NormalGamma::describe_mean() const {
  return fmt::format("Normal({:.4g}, sigma / sqrt({:.4g}))", mean, weight);
}

Model make_normal_model(const Source& source) {
  std::vector<double> y = source.response();
  ModelInfo info = source.describe(false, y);
  const Moments moments =
      source.has("rate") ? column_moments(y, 1)[0] : varying_moments(y, info.observations.response);
  const NormalGamma prior{
      source.number("mean_prior", -1e100, 1e100).value_or(moments.mean),
      source.number("mean_weight", 1e-12, 1e12).value_or(0.01),
      source.number("shape", 1e-6, 1e6).value_or(1.5),
      source.number("rate", 1e-200, 1e200).value_or(moments.sd * moments.sd / 2)};
  if (const std::vector<NamedPrior>& named = source.formula.call.priors; !named.empty()) {
    for (const auto& [option, parameter] : {std::pair("mean_prior", "mu"),
                                            {"mean_weight", "mu"},
                                            {"shape", "sigma"},
                                            {"rate", "sigma"}}) {
      if (source.has(option) && std::ranges::count(named, parameter, &NamedPrior::name) > 0)
        source.fail(option,
                    fmt::format("priors sets the prior of {}, so {} cannot", parameter, option));
    }
    return make_normal_under_priors(std::move(info), moments, prior, named);
  }
  info.priors = {prior.describe_mean() + " for mu",
                 fmt::format("Gamma({:.4g}, {:.4g}) for 1 / sigma^2", prior.shape, prior.rate)};
  return Model(std::make_shared<NormalModel>(std::move(info), prior, source.has("mean_prior"),
                                             std::move(y)));
}

}  // namespace cuelbo::detail
