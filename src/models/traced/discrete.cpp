// Log masses. The outcome is always data, so whatever depends on it alone costs nothing per draw.
#include "models/traced/law.hpp"

namespace cuelbo::traced {
namespace {

using namespace detail;

Support counts(const Value& most = kernels::kInfinity) {
  return {Support::Kind::whole_numbers, 0, most};
}

Value log_choose(const Value& trials, const Value& y) {
  return lgamma(trials + 1) - lgamma(y + 1) - lgamma(trials - y + 1);
}

Value binomial_mass(const Value& trials, const Value& y, const Value& log_p, const Value& log_q) {
  return times(y, log_p) + times(trials - y, log_q) + log_choose(trials, y);
}

}  // namespace

Distribution bernoulli(const Value& probability) {
  return make_distribution(
      "Bernoulli", {{"probability", probability, Must::be_probability}}, counts(1),
      [=](const Value& y) { return where(y, log(probability), log1p(-probability)); });
}

Distribution bernoulli_logit(const Value& log_odds) {
  return make_distribution(
      "BernoulliLogit", {{"log odds", log_odds, Must::be_number}}, counts(1),
      [=](const Value& y) { return log_likelihood(Likelihood::logistic, y, log_odds); });
}

Distribution bernoulli_probit(const Value& score) {
  return make_distribution("BernoulliProbit", {{"score", score, Must::be_number}}, counts(1),
                           [=](const Value& y) { return normal_log_cdf((2 * y - 1) * score); });
}

Distribution binomial(const Value& trials, const Value& probability) {
  return make_distribution(
      "Binomial",
      {{"trials", trials, Must::be_count}, {"probability", probability, Must::be_probability}},
      counts(trials), [=](const Value& y) {
        return binomial_mass(trials, y, log(probability), log1p(-probability));
      });
}

Distribution binomial_logit(const Value& trials, const Value& log_odds) {
  return make_distribution(
      "BinomialLogit",
      {{"trials", trials, Must::be_count}, {"log odds", log_odds, Must::be_number}}, counts(trials),
      [=](const Value& y) {
        return binomial_mass(trials, y, -softplus(-log_odds), -softplus(log_odds));
      });
}

Distribution poisson(const Value& mean) {
  return make_distribution(
      "Poisson", {{"mean", mean, Must::not_be_negative}}, counts(),
      [=](const Value& y) { return log_likelihood(Likelihood::poisson, y, log(mean)); });
}

Distribution poisson_log(const Value& log_mean) {
  return make_distribution(
      "PoissonLog", {{"log mean", log_mean, Must::be_number}}, counts(),
      [=](const Value& y) { return log_likelihood(Likelihood::poisson, y, log_mean); });
}

// By Stirling's form of Gamma(y + phi) / Gamma(phi), which tends smoothly to the Poisson.
Distribution negative_binomial(const Value& mean, const Value& phi) {
  return make_distribution(
      "NegativeBinomial", {{"mean", mean, Must::not_be_negative}, {"phi", phi, Must::be_positive}},
      counts(), [=](const Value& y) {
        const Value raised = phi + y;
        return (phi - 0.5) * log1p(y / phi) - phi * log1p(mean / phi) +
               times(y, log(mean * (raised / (phi + mean)))) +
               (stirling_remainder(raised) - stirling_remainder(phi)) - (y + lgamma(y + 1));
      });
}

Distribution categorical(const Value& probabilities) {
  return make_distribution(
      "Categorical", {{"probability", probabilities, Must::be_weight}},
      {Support::Kind::categories, 0, static_cast<double>(probabilities.size() - 1)},
      [=](const Value& y) { return (log(probabilities) - log(sum(probabilities)))[y]; });
}

}  // namespace cuelbo::traced
