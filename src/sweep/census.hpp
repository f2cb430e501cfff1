#pragma once

#include <array>

#include "sweep/score.hpp"

namespace cuelbo::detail {

/// How many models there are of each sort.
class Census {
 public:
  Census& operator+=(const Score& score) {
    ++counts_[static_cast<std::size_t>(score.status())];
    ++counts_[kFirstKind + static_cast<std::size_t>(score.kind)];
    counts_[kWithEvidence] += score.has_evidence() ? 1 : 0;
    counts_[kBayesFactors] += score.observed % 2;
    return *this;
  }
  Census& operator+=(const Census& other) {
    for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
    return *this;
  }

  [[nodiscard]] std::size_t of(ModelStatus status) const {
    return counts_[static_cast<std::size_t>(status)];
  }
  [[nodiscard]] std::size_t of(EvidenceKind kind) const {
    return counts_[kFirstKind + static_cast<std::size_t>(kind)];
  }
  [[nodiscard]] std::size_t with_value() const {
    return of(ModelStatus::ok) + of(ModelStatus::unreliable);
  }
  [[nodiscard]] std::size_t with_evidence() const { return counts_[kWithEvidence]; }
  [[nodiscard]] std::size_t bayes_factors() const { return counts_[kBayesFactors]; }

 private:
  static constexpr std::size_t kFirstKind = static_cast<std::size_t>(ModelStatus::failed) + 1;
  static constexpr std::size_t kWithEvidence =
      kFirstKind + static_cast<std::size_t>(EvidenceKind::unnormalised) + 1;
  static constexpr std::size_t kBayesFactors = kWithEvidence + 1;

  std::array<std::size_t, kBayesFactors + 1> counts_{};
};

}  // namespace cuelbo::detail
