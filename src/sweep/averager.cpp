#include "sweep/averager.hpp"

#include "parallel/orderless_sum.hpp"
#include "sweep/coefficients.hpp"

namespace cuelbo::detail {
namespace {

/// How many of this process's models are among the first that hold nearly all the probability.
Index own_probable(const Ranking& ranking) {
  // As integers, the sums do not depend on the shares.
  const auto units = [](double probability) { return static_cast<Index>(probability * 0x1p62); };
  const Index covered = units(0.9999);
  const Order& order = ranking.order();
  std::vector<Index> sums{0};
  for (Index position = 0; position < order.size() && sums.back() < covered; ++position) {
    const ScoredModel& model = order.at(position);
    const Index own = units(ranking.probability(model));
    if (own == 0 && model.score.has_evidence()) break;
    sums.push_back(sums.back() + own);
  }
  return order.own_in_first(covered, size_of(sums) - 1, [&](Index n) { return sums[to_size(n)]; });
}

/// Sums over models of a coefficient's distance from an origin, weighted by some figure of each.
struct WeightedMoments {
  OrderlessSum weight;
  OrderlessSum first;
  OrderlessSum second;

  void add(double own_weight, double distance, double spread) {
    weight += own_weight;
    first += own_weight * distance;
    second += own_weight * distance * distance + spread;
  }
  WeightedMoments& operator+=(const WeightedMoments& other) {
    weight += other.weight;
    first += other.first;
    second += other.second;
    return *this;
  }
};

class Averager {
 public:
  Averager(const Ranking& ranking, Coefficients& coefficients, std::vector<double> origins)
      : ranking_(ranking),
        coefficients_(coefficients),
        origins_(std::move(origins)),
        by_probability_(origins_.size()),
        by_noise_(origins_.size()) {}

  void add(const ScoredModel& model, const std::vector<MeanAndSd>& posterior) {
    const double probability = ranking_.probability(model);
    const double noise = Ranking::noise(probability, model.score);
    const double sampling = model.score.ess > 0 ? probability * probability / model.score.ess : 0;
    total_ += probability;
    noise_ += noise;
    for (std::size_t j = 0; const Index number : coefficients_.numbers_in(model.key)) {
      const auto [mean, sd] = moments_at(posterior, j++);
      const double distance = mean - origins_[to_size(number)];
      by_probability_[to_size(number)].add(probability, distance, probability * sd * sd);
      by_noise_[to_size(number)].add(noise, distance, sampling * sd * sd);
    }
  }

  [[nodiscard]] std::vector<AveragedCoefficient> result(Peers& peers) const {
    const double total = peers.sum(total_).value();
    const double all_noise = peers.sum(noise_).value();
    const std::vector<WeightedMoments> by_probability = peers.sum_each(by_probability_);
    const std::vector<WeightedMoments> by_noise = peers.sum_each(by_noise_);
    std::vector<AveragedCoefficient> all;
    for (std::size_t i = 0; i < origins_.size(); ++i) {
      const WeightedMoments& p = by_probability[i];
      const WeightedMoments& n = by_noise[i];
      const double weight = p.weight.value();
      const double shift = weight > 0 ? p.first.value() / weight : 0;
      const double spread = std::max(p.second.value() - weight * shift * shift, 0.0);
      const double where_present = origins_[i] + shift;
      const double share = weight / total;
      const double mean = share * where_present;
      const double away = mean - origins_[i];
      const double noise = n.weight.value();
      const double error = n.second.value() - 2 * away * n.first.value() + away * away * noise +
                           (all_noise - noise) * mean * mean;
      all.push_back(
          {coefficients_.name(i), mean,
           std::sqrt(spread / total + share * (1 - share) * where_present * where_present),
           std::sqrt(std::max(error, 0.0))});
    }
    return all;
  }

 private:
  const Ranking& ranking_;
  Coefficients& coefficients_;
  std::vector<double> origins_;
  std::vector<WeightedMoments> by_probability_;
  std::vector<WeightedMoments> by_noise_;
  OrderlessSum total_;
  OrderlessSum noise_;
};

}  // namespace

std::vector<AveragedCoefficient> average_coefficients(ScoredModels& scored,
                                                      const Ranking& ranking) {
  const Order& order = ranking.order();
  const Index count = own_probable(ranking);
  std::optional<Coefficients> coefficients = Coefficients::of(scored, order, count);
  if (!coefficients) return {};
  const Index best_number = order.best().number;
  std::vector<Index> best;
  std::vector<Index> rest;
  for (Index position = 0; position < count; ++position) {
    const ScoredModel& model = order.at(position);
    if (model.score.has_evidence())
      (model.number == best_number ? best : rest).push_back(order.slot(position));
  }
  // The sums may be in any order, and this one is kind to the cache.
  std::ranges::sort(rest);

  // An intercept may be huge beside its sd, so distances are from the best model's means.
  std::vector<double> origins(coefficients->size());
  std::optional<std::vector<MeanAndSd>> of_best;
  scored.visit_posteriors(best, [&](Index slot, const std::vector<MeanAndSd>& posterior) {
    of_best = posterior;
    for (std::size_t j = 0; const Index number : coefficients->numbers_in(scored.at(slot).key))
      origins[to_size(number)] = moments_at(posterior, j++).mean;
  });
  // Only one process has any that are not 0.
  Averager averager(ranking, *coefficients, scored.peers.sum_each(origins));
  if (of_best) averager.add(scored.at(best[0]), *of_best);
  scored.visit_posteriors(rest, [&](Index slot, const std::vector<MeanAndSd>& posterior) {
    averager.add(scored.at(slot), posterior);
  });
  return averager.result(scored.peers);
}

}  // namespace cuelbo::detail
