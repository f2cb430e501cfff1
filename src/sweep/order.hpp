#pragma once

#include "sweep/scored_models.hpp"

namespace cuelbo::detail {

/// Where a model stands among all. The lesser comes first.
struct Place {
  double cost = 0;  ///< Minus its log posterior, or 0 if the models are not ranked.
  Index number = 0;

  auto operator<=>(const Place&) const = default;
};

/// The models from the most probable down, or as given if they are not ranked. Each process sorts
/// only its own, and none holds the whole order. It is valid until a model's value changes.
class Order {
 public:
  explicit Order(const ScoredModels& scored);

  [[nodiscard]] bool ranked() const { return ranked_; }
  [[nodiscard]] Place place(const ScoredModel& model) const {
    return {ranked_ ? -scored_->log_posterior(model) : 0, model.number};
  }

  /// This process's models, by their position among its own.
  [[nodiscard]] Index size() const { return size_of(slots_); }
  [[nodiscard]] Index slot(Index position) const { return slots_[to_size(position)]; }
  [[nodiscard]] const ScoredModel& at(Index position) const { return scored_->at(slot(position)); }
  [[nodiscard]] Index own_before(const Place& other) const;

  // Every process must call the rest.

  /// How many of its own are among the first `count` of all.
  [[nodiscard]] Index own_in_first(Index count) const;
  /// The same for the fewest first models whose weights reach `target`. `weight(n)` is that of this
  /// process's first n, and those past `most` are known to be too late.
  [[nodiscard]] Index own_in_first(Index target, Index most,
                                   const std::function<Index(Index)>& weight) const;
  /// The first `most` of all that pass the test.
  [[nodiscard]] std::vector<ScoredModel> first_where(const std::function<bool(const Score&)>& test,
                                                     std::size_t most) const;
  /// The models that each process gives, in order.
  [[nodiscard]] std::vector<ScoredModel> merge(const std::vector<ScoredModel>& own) const;
  [[nodiscard]] ScoredModel first() const;
  /// The first that has a true evidence, or else the first.
  [[nodiscard]] ScoredModel best() const;

 private:
  const ScoredModels* scored_;
  bool ranked_;
  std::vector<std::int32_t> slots_;
};

/// Spends more on the models that are reported or probable, and on good ones whose score is in
/// doubt. Returns the final order.
Order refine(ScoredModels& scored, Index reported, double target_error);

}  // namespace cuelbo::detail
