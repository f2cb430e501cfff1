#include "sweep/ranking.hpp"

#include "infer/evidence_kind.hpp"
#include "parallel/orderless_sum.hpp"

namespace cuelbo::detail {

Ranking::Ranking(const ScoredModels& scored, Order order)
    : scored_(scored), order_(std::move(order)) {
  for (const ScoredModel& model : scored.own) census_ += model.score;
  census_ = scored.peers.sum(census_);
  const std::size_t with_evidence = census_.with_evidence();
  has_probabilities_ = order_.ranked() && with_evidence > 0 &&
                       gives_probabilities(with_evidence, census_.with_value() - with_evidence);
  if (!has_probabilities_) return;
  best_ = scored.log_posterior(order_.best());
  // Until this is set, the probabilities are relative to the best.
  total_ = probability_where([](const ScoredModel&) { return true; });
  sum_noise_and_inclusion();
}

double Ranking::probability(const ScoredModel& model) const {
  if (!has_probabilities_ || !model.score.has_evidence()) return 0;
  return std::exp(scored_.log_posterior(model) - best_) / total_;
}

double Ranking::probability_where(const std::function<bool(const ScoredModel&)>& test) const {
  OrderlessSum sum;
  for (const ScoredModel& model : scored_.own) {
    if (test(model)) sum += probability(model);
  }
  return scored_.peers.sum(sum).value();
}

double Ranking::noise(double probability, const Score& score) {
  const double error = probability > 0 ? probability * score.error : 0;
  return error * error;
}

double Ranking::error(double probability, double noise) const {
  const double p = probability;
  return std::sqrt(noise * (1 - p) * (1 - p) + std::max(all_noise_ - noise, 0.0) * p * p);
}

void Ranking::sum_noise_and_inclusion() {
  const std::vector<std::string>& terms = scored_.space.terms;
  OrderlessSum all_noise;
  std::vector<OrderlessSum> inside(terms.size());
  std::vector<OrderlessSum> noise_inside(terms.size());
  for (const ScoredModel& model : scored_.own) {
    const double p = probability(model);
    const double own = noise(p, model.score);
    all_noise += own;
    model.key.terms.for_each([&](std::size_t term) {
      inside[term] += p;
      noise_inside[term] += own;
    });
  }
  all_noise_ = scored_.peers.sum(all_noise).value();
  inside = scored_.peers.sum_each(inside);
  noise_inside = scored_.peers.sum_each(noise_inside);
  for (std::size_t term = 0; term < terms.size(); ++term) {
    const double p = std::min(inside[term].value(), 1.0);
    inclusion_.push_back({terms[term], p, error(p, noise_inside[term].value())});
  }
}

}  // namespace cuelbo::detail
