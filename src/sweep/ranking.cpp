#include "sweep/ranking.hpp"

#include <algorithm>

#include "infer/evidence_kind.hpp"
#include "sweep/averager.hpp"

namespace cuelbo::detail {

Ranking::Ranking(ScoredModels& scored, std::vector<std::int32_t> order)
    : scored_(scored),
      order_(std::move(order)),
      ranked_(scored.is_ranked()),
      probabilities_(order_.size()) {
  const auto has_evidence = [&](Index model) { return scored.score(model).has_evidence(); };
  with_evidence_ = to_size(std::ranges::count_if(order_, has_evidence));
  const auto with_value = to_size(std::ranges::count_if(scored.scores, &Score::has_value));
  has_probabilities_ = ranked_ && with_evidence_ > 0 &&
                       gives_probabilities(with_evidence_, with_value - with_evidence_);
  if (!has_probabilities_) return;
  const double best = scored.log_posterior(*std::ranges::find_if(order_, has_evidence));
  double total = 0;
  for (Index model = 0; model < count(); ++model) {
    if (has_evidence(model))
      total += probabilities_[to_size(model)] = std::exp(scored.log_posterior(model) - best);
  }
  for (double& own : probabilities_) own /= total;
  for (Index model = 0; model < count(); ++model) all_noise_ += noise(model);
}

double Ranking::noise(Index model) const {
  const double error = probability(model) > 0 ? probability(model) * scored_.score(model).error : 0;
  return error * error;
}

std::vector<Marginal> Ranking::posterior(Index model) const {
  const auto known = scored_.posteriors.find(model);
  if (known == scored_.posteriors.end()) return {};
  std::vector<std::string> names = scored_.space.reported(scored_.key(model));
  std::vector<Marginal> marginals;
  for (std::size_t j = 0; j < names.size(); ++j) {
    const auto [mean, sd] = moments_at(known->second, j);
    if (!std::isnan(mean)) marginals.push_back({std::move(names[j]), mean, sd});
  }
  return marginals;
}

SweptModel Ranking::row(Index rank, bool with_posterior) const {
  const Index model = model_at(rank);
  const Key& key = scored_.key(model);
  const Score& score = scored_.score(model);
  SweptModel row{scored_.space.call(key),
                 scored_.space.group(key),
                 {},
                 rank + 1,
                 score.status(),
                 {},
                 score.evidence(),
                 score.elbo,
                 score.elbo_error,
                 probability(model)};
  row.evidence_kind = score.kind;
  if (with_posterior) row.outline = scored_.space.outline(key);
  if (!has_probabilities_ || score.kind != EvidenceKind::evidence)
    row.probability = row.probability_error = kernels::kNotANumber;
  key.terms.for_each([&](std::size_t term) { row.terms.push_back(scored_.space.terms[term]); });
  if (!score.has_value()) {
    row.failure = scored_.failures.at(model);
    return row;
  }
  if (with_posterior) row.posterior = posterior(model);
  const double p = row.probability;
  row.probability_error = std::sqrt(noise(model) * (1 - p) * (1 - p) +
                                    std::max(all_noise_ - noise(model), 0.0) * p * p);
  if (ranked_ && rank + 1 < count() && scored_.score(model_at(rank + 1)).has_value()) {
    const Index next = model_at(rank + 1);
    constexpr double kRounding = 1e-9;
    row.too_close_to_next = scored_.log_posterior(model) - scored_.log_posterior(next) <=
                            2 * std::hypot(score.error, scored_.score(next).error) + kRounding;
  }
  return row;
}

std::vector<Inclusion> Ranking::inclusion() const {
  const std::vector<std::string>& terms = scored_.space.terms;
  std::vector<double> inside(terms.size());
  std::vector<double> noise_inside(terms.size());
  for (Index model = 0; model < count(); ++model) {
    const double p = probability(model);
    const double own = noise(model);
    scored_.key(model).terms.for_each([&](std::size_t term) {
      inside[term] += p;
      noise_inside[term] += own;
    });
  }
  std::vector<Inclusion> all;
  for (std::size_t term = 0; term < terms.size(); ++term) {
    const double p = std::min(inside[term], 1.0);
    all.push_back({terms[term], p,
                   std::sqrt(noise_inside[term] * (1 - p) * (1 - p) +
                             std::max(all_noise_ - noise_inside[term], 0.0) * p * p)});
  }
  return all;
}

std::vector<AveragedCoefficient> Ranking::coefficients() const {
  constexpr double kCovered = 0.9999;
  Averager averager(scored_);
  std::vector<Index> models;
  double covered = 0;
  for (Index rank = 0; rank < count() && covered < kCovered; ++rank) {
    if (probability(model_at(rank)) == 0) continue;
    models.push_back(model_at(rank));
    covered += probability(models.back());
    if (!averager.admit(scored_.key(models.back()).base)) return {};
  }
  scored_.visit_posteriors(models, [&](Index model, const std::vector<MeanAndSd>& own) {
    averager.add(model, probability(model), noise(model), own);
  });
  return averager.result();
}

}  // namespace cuelbo::detail
