#pragma once

#include "sweep/ranking.hpp"

namespace cuelbo::detail {

/// The rows of a sweep's table. Only the process that has a model asks the space about it, which
/// may be costly, and every process must make the same calls.
class SweptRows {
 public:
  SweptRows(const ScoredModels& scored, const Ranking& ranking, bool with_posteriors)
      : scored_(scored), ranking_(ranking), with_posteriors_(with_posteriors) {}

  /// In order, holding few at a time. A process with an empty `use` only gives its own.
  void visit_first(Index count, const std::function<void(SweptModel)>& use) const;
  /// For a few models, of any ranks and in order.
  [[nodiscard]] std::vector<SweptModel> of(const std::vector<ScoredModel>& models) const;

 private:
  struct Described {
    Place place;
    ScoredModel model;
    std::string_view texts;
  };
  /// What the row before a model needs of it.
  struct Rival {
    Place place{kernels::kInfinity, std::numeric_limits<Index>::max()};
    double error = 0;
    bool has_value = false;
  };

  void describe(Index slot, std::string& records) const;
  /// In order. They refer to `shares`.
  [[nodiscard]] std::vector<Described> read(const std::vector<std::string>& shares) const;
  [[nodiscard]] Rival rival(const ScoredModel& model) const;
  /// Ranks count from 0 here.
  [[nodiscard]] SweptModel row(const Described& described, Index rank, const Rival& next) const;
  /// For each i, the first of the models that the processes have at their `positions[i]`.
  [[nodiscard]] std::vector<Rival> first_from(const std::vector<Index>& positions) const;

  const ScoredModels& scored_;
  const Ranking& ranking_;
  bool with_posteriors_;
};

}  // namespace cuelbo::detail
