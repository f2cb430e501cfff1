#pragma once

#include <algorithm>

#include "parallel/worker_pool.hpp"
#include "sweep/scorer.hpp"

namespace cuelbo::detail {

struct ScoredModel {
  Index number = 0;  ///< How many were screened before it, by all the processes.
  Key key;
  Score score;
};

/// This process's share of the models scored so far, each known by its slot in `own`. Every process
/// must make the same calls to those functions that score models, or ask `is_ranked`.
class ScoredModels {
 public:
  using PosteriorVisitor = std::function<void(Index slot, const std::vector<MeanAndSd>&)>;

  ScoredModels(WorkerPool& pool, const Space& of, const SweepOptions& options);

  /// Adds models, and gives each a first value: from the batched kernels, or else from a fit.
  void screen(const std::vector<Key>& more);
  /// The same for all the space's first keys.
  void screen_all();
  /// Replaces these models' scores. Processes that have fewer to do help those that have more.
  void rescore(std::vector<Index> slots, Effort effort);
  /// Passes each one's posterior to `use`, and keeps nothing.
  void visit_posteriors(std::span<const Index> slots, const PosteriorVisitor& use);

  /// Whether all that have a value are of the same observations.
  [[nodiscard]] bool is_ranked() const;

  [[nodiscard]] const ScoredModel& at(Index slot) const { return own[to_size(slot)]; }
  /// Up to a constant. Minus infinity for one that failed.
  [[nodiscard]] double log_posterior(const ScoredModel& model) const {
    return model.score.value + space.log_prior(model.key);
  }
  /// This process's first device.
  [[nodiscard]] Session& session() const { return pool_.session(0); }

  const Space& space;
  Peers& peers;
  std::vector<ScoredModel> own;  ///< In the order of their numbers.
  std::unordered_map<Index, std::vector<MeanAndSd>> posteriors;
  std::unordered_map<Index, std::string> failures;
  /// These two are of all the processes.
  Index count = 0;
  Index resumed = 0;

 private:
  /// An item is a slot or, past those, a place in `borrowed_`.
  [[nodiscard]] const ScoredModel& model_of(Index item) const;
  [[nodiscard]] Work work(std::string_view task, Effort effort,
                          std::function<void(Index, std::string_view)> use);
  void screen_from(Index first_slot);
  void keep(Index slot, std::string_view record);

  WorkerPool& pool_;
  std::vector<std::unique_ptr<Scorer>> scorers_;
  std::vector<ScoredModel> borrowed_;
};

/// Screens the best-looking models' neighbours until the space's budget is spent. Returns, for each
/// model's number, whether all its neighbours were screened.
std::vector<bool> search(ScoredModels& scored);

}  // namespace cuelbo::detail
