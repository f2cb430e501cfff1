#pragma once

#include <algorithm>
#include <map>

#include "formula/likelihood_traits.hpp"
#include "sweep/scored_models.hpp"

namespace cuelbo::detail {

/// Whether their coefficients are on one scale.
inline bool share_link(Likelihood first, Likelihood second) {
  const LikelihoodTraits& a = traits_of(first);
  const LikelihoodTraits& b = traits_of(second);
  return a.link == b.link && a.is_transformed == b.is_transformed &&
         (!a.is_transformed || first == second);
}

/// Sums over models of each coefficient, matched by name.
class Averager {
 public:
  explicit Averager(const ScoredModels& scored) : scored_(scored) {}

  /// Whether the base's coefficients mean the same as those admitted before.
  bool admit(std::size_t base) {
    if (bases_.contains(base)) return true;
    const std::shared_ptr<const Problem> problem = scored_.space.problem(base);
    if (!problem->likelihood ||
        !share_link(admitted_.value_or(*problem->likelihood), *problem->likelihood))
      return false;
    admitted_ = problem->likelihood;
    Base& own = bases_[base];
    own.columns.features = problem->features;
    own.columns.terms = problem->terms;
    for (const Parameter& p : std::span(problem->info.parameters).first(problem->features)) {
      const auto [entry, is_new] = slots_.try_emplace(p.name, sums_.size());
      if (is_new) sums_.push_back({p});
      const Parameter& first = sums_[entry->second].parameter;
      if (first.centre != p.centre || first.scale != p.scale) return false;
      own.slots.push_back(entry->second);
    }
    return true;
  }

  void add(Index model, double probability, double noise, const std::vector<MeanAndSd>& posterior) {
    const Base& base = bases_.at(scored_.key(model).base);
    chosen_.clear();
    base.columns.choose_columns(scored_.key(model), chosen_);
    const double ess = scored_.score(model).ess;
    const double sampling = ess > 0 ? probability * probability / ess : 0;
    total_ += probability;
    noise_ += noise;
    for (std::size_t j = 0; j < chosen_.size(); ++j) {
      Sums& sums = sums_[base.slots[to_size(chosen_[j])]];
      const auto [mean, sd] = moments_at(posterior, j);
      // A running mean, as an intercept may be huge beside its sd.
      sums.weight += probability;
      const double step = mean - sums.mean;
      sums.mean += step * probability / sums.weight;
      sums.spread += probability * (sd * sd + step * (mean - sums.mean));
      if (!sums.origin) sums.origin = mean;
      sums.noise += noise;
      sums.noisy_mean += noise * (mean - *sums.origin);
      sums.noisy_square += noise * std::pow(mean - *sums.origin, 2) + sampling * sd * sd;
    }
  }

  [[nodiscard]] std::vector<AveragedCoefficient> result() const {
    std::vector<AveragedCoefficient> all;
    all.reserve(sums_.size());
    for (const Sums& s : sums_) {
      const double share = s.weight / total_;
      const double mean = share * s.mean;
      const double away = mean - s.origin.value_or(0);
      const double error = s.noisy_square - 2 * away * s.noisy_mean + away * away * s.noise +
                           (noise_ - s.noise) * mean * mean;
      all.push_back({s.parameter.name, mean,
                     std::sqrt(s.spread / total_ + share * (1 - share) * s.mean * s.mean),
                     std::sqrt(std::max(error, 0.0))});
    }
    return all;
  }

 private:
  struct Sums {
    Parameter parameter;
    double weight = 0;
    double mean = 0;
    double spread = 0;
    std::optional<double> origin{};
    double noise = 0;
    double noisy_mean = 0;
    double noisy_square = 0;
  };
  struct Base {
    Problem columns;  ///< Without its data.
    std::vector<std::size_t> slots;
  };

  const ScoredModels& scored_;
  std::optional<Likelihood> admitted_;
  std::map<std::string, std::size_t> slots_;
  std::vector<Sums> sums_;
  std::unordered_map<std::size_t, Base> bases_;
  std::vector<std::int32_t> chosen_;
  double total_ = 0;
  double noise_ = 0;
};

}  // namespace cuelbo::detail
