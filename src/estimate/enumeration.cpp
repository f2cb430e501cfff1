#include "estimate/enumeration.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/linear_algebra.hpp"
#include "estimate/points.hpp"
#include "estimate/tally.hpp"

namespace cuelbo::detail {
namespace {

/// Steps through the outcomes, with the first choice changing fastest.
class Odometer {
 public:
  explicit Odometer(const std::vector<Choice>& choices)
      : choices_(choices), picks_(choices.size()) {}

  void next() {
    for (std::size_t c = 0;
         c < picks_.size() && ++picks_[c] == choices_[c].log_probabilities.size(); ++c)
      picks_[c] = 0;
  }
  [[nodiscard]] std::size_t pick(std::size_t choice) const { return picks_[choice]; }

  /// Of every choice but one, if one is given.
  [[nodiscard]] double log_mass(std::size_t skipped = SIZE_MAX) const {
    double total = 0;
    for (std::size_t c = 0; c < picks_.size(); ++c)
      total += c == skipped ? 0 : choices_[c].log_probabilities[picks_[c]];
    return total;
  }
  void add_to_indicators(double* indicators, double amount) const {
    for (std::size_t c = 0; c < picks_.size(); ++c) {
      if (picks_[c] < to_size(choices_[c].indicators))
        indicators[to_size(choices_[c].first) + picks_[c]] += amount;
    }
  }

 private:
  const std::vector<Choice>& choices_;
  std::vector<std::size_t> picks_;
};

}  // namespace

double count_outcomes(const Distribution& q) {
  double count = q.family() == Family::bernoulli ? std::exp2(q.dim()) : 1;
  for (const Index outcomes : q.outcomes()) count *= static_cast<double>(outcomes);
  return count;
}

Enumeration::Enumeration(Session& session, const Model& model, const Distribution& like) {
  const double count = count_outcomes(like);
  if (count > kMostEnumerated) {
    throw InputError(
        fmt::format("q has {:.3g} outcomes, and at most 2^24 are enumerated; use rloo", count));
  }
  const std::vector<Choice> choices = choices_of(like);
  const Index dim = like.dim();
  Odometer outcome(choices);
  for (auto left = static_cast<Index>(count); left > 0;) {
    const Index now = std::min(left, session.backend().chunk_draws(dim));
    std::vector<double> points(to_size(now * dim));
    for (Index i = 0; i < now; ++i, outcome.next())
      outcome.add_to_indicators(&points[to_size(i * dim)], 1);
    const std::vector<double> values =
        evaluate_points(session, model, like.centre(), points, false).log_densities;
    for (Index i = 0; i < now; ++i) {
      const double value = log_densities_.emplace_back(values[to_size(i)]);
      if (value < kernels::kInfinity) continue;
      throw Error(
          fmt::format("the log density of {} is {} at z = {}", model.info().call,
                      std::isnan(value) ? "NaN" : "infinite",
                      fmt::join(std::span(points).subspan(to_size(i * dim), to_size(dim)), ", ")));
    }
    left -= now;
  }
  log_evidence_ = log_sum_exp(as_vector(log_densities_));
}

Estimate Enumeration::elbo(const Distribution& q) const {
  if (!as_vector(log_densities_).allFinite()) return vanished(0);
  const std::vector<Choice> choices = choices_of(q);
  Estimate e{0, 0, true, 0, std::vector<double>(to_size(q.dim()))};
  double divergence = 0;
  Odometer outcome(choices);
  for (const double log_density : log_densities_) {
    const double log_mass = outcome.log_mass();
    const double mass = std::exp(log_mass);
    const double excess = mass * (log_mass - (log_density - log_evidence_));
    e.value += mass * (log_density - log_mass);
    divergence += excess;
    outcome.add_to_indicators(e.gradient.data(), -excess);
    outcome.next();
  }
  e.gradient = flatten(as_vector(e.gradient) + divergence * as_vector(indicator_means(q)));
  e.parts = {{"kl_to_posterior", std::max(divergence, 0.0)}, {"log_evidence", log_evidence_}};
  return e;
}

std::vector<double> Enumeration::posterior(const Distribution& like) const {
  const std::vector<Choice> choices = choices_of(like);
  std::vector<double> means(to_size(like.dim()));
  Odometer outcome(choices);
  for (const double log_density : log_densities_) {
    outcome.add_to_indicators(means.data(), std::exp(log_density - log_evidence_));
    outcome.next();
  }
  return means;
}

std::vector<double> Enumeration::draws(const Distribution& like, Index count) const {
  const std::vector<Choice> choices = choices_of(like);
  std::vector<double> all(to_size(count * like.dim()));
  Odometer outcome(choices);
  double passed = -0.5;
  for (Index made = 0; const double log_density : log_densities_) {
    passed += static_cast<double>(count) * std::exp(log_density - log_evidence_);
    for (; made < count && static_cast<double>(made) < passed; ++made)
      outcome.add_to_indicators(&all[to_size(made * like.dim())], 1);
    outcome.next();
  }
  return all;
}

std::vector<double> Enumeration::conditional_means(const std::vector<Choice>& choices,
                                                   std::size_t choice) const {
  std::vector<double> means(choices[choice].log_probabilities.size());
  Odometer outcome(choices);
  for (const double log_density : log_densities_) {
    means[outcome.pick(choice)] +=
        std::exp(outcome.log_mass(choice)) * (log_density - log_evidence_);
    outcome.next();
  }
  return means;
}

}  // namespace cuelbo::detail
