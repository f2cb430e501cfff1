#pragma once

#include "parallel/worker_pool.hpp"
#include "sweep/scorer.hpp"

namespace cuelbo::detail {

/// The models scored so far. Each is known by its place in `keys`, and every process has them all.
class ScoredModels {
 public:
  ScoredModels(WorkerPool& pool, const Space& of, const SweepOptions& options);

  /// Adds models, and gives each a first value: from the batched kernels, or else from a fit.
  void screen(std::vector<Key> more);
  /// Replaces these models' scores.
  void rescore(const std::vector<Index>& models, Effort effort);
  /// Passes each one's posterior to `use`, and keeps nothing.
  void visit_posteriors(const std::vector<Index>& models,
                        const std::function<void(Index, const std::vector<MeanAndSd>&)>& use);

  [[nodiscard]] const Score& score(Index model) const { return scores[to_size(model)]; }
  [[nodiscard]] const Key& key(Index model) const { return keys[to_size(model)]; }
  /// Up to a constant. Minus infinity for one that failed.
  [[nodiscard]] double log_posterior(Index model) const {
    return score(model).value + space.log_prior(key(model));
  }
  /// Whether all that have a value are of the same observations.
  [[nodiscard]] bool is_ranked() const;
  /// The most probable first, or in the order given if they are not ranked.
  [[nodiscard]] std::vector<std::int32_t> order() const;

  const Space& space;
  std::vector<Key> keys;
  std::vector<Score> scores;
  std::unordered_map<Index, std::vector<MeanAndSd>> posteriors;
  std::unordered_map<Index, std::string> failures;
  Index resumed = 0;

 private:
  Index run(std::string_view task, Index count, const std::function<Index(Index)>& model_at,
            Effort effort, const std::function<void(Index, std::string_view)>& use);
  void keep(Index model, std::string_view record);

  WorkerPool& pool_;
  std::vector<std::unique_ptr<Scorer>> scorers_;
};

/// Screens the best-looking models' neighbours until the space's budget is spent. Returns, for each
/// model, whether all its neighbours were screened.
std::vector<bool> search(ScoredModels& scored);

/// Spends more on the models that are reported or probable, and on good ones whose score is in
/// doubt. Returns the final order.
std::vector<std::int32_t> refine(ScoredModels& scored, Index reported, double target_error);

}  // namespace cuelbo::detail
