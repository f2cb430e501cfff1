// A Markov chain over a mixture's number of components and its partition of the rows, with the
// parameters integrated out. It takes Gibbs steps for each row and for k, and splits or merges
// clusters by sequential allocation (Dahl 2003).
#pragma once

#include "models/mixture/mixture_factors.hpp"

namespace cuelbo::detail {

class PartitionChain {
 public:
  /// `priors` has a component's prior for k = `least_k`, `least_k` + 1, ..., which are equally
  /// likely, and they differ only in their scatter. The points and the priors must outlive it.
  PartitionChain(const RowMatrix& points, std::span<const Component> priors, Index least_k,
                 const RowMatrix& responsibilities, Random random);

  /// Draws every label afresh by `responsibilities`, which has a row for each component.
  void draw_labels(const RowMatrix& responsibilities);
  /// Visits every row, and tries to split or merge.
  void step();

  [[nodiscard]] Index k() const { return k_; }
  /// A row for each cluster that is not empty.
  [[nodiscard]] const RowMatrix& statistics() const { return statistics_; }
  /// The probability of each k that has a prior, given the partition.
  [[nodiscard]] const Vector& chances() const { return chances_; }

 private:
  class Cluster;

  void reassign_rows();
  void split_or_merge();
  void draw_k();
  /// Closes the gaps that empty clusters leave among the labels, and sums the statistics afresh.
  void count_clusters();
  /// Gives `members` to the clusters of the first two, one at a time: at random if `draws`, and
  /// else as `second` says. Returns the log probability of that allocation.
  double allocate(std::span<const Index> members, Index k, bool draws, std::vector<bool>& second);
  [[nodiscard]] double log_joint(const RowMatrix& statistics, Index k) const;
  [[nodiscard]] const Component& prior(Index k) const { return priors_[to_size(k - least_k_)]; }
  Index choose(const Vector& logs);

  const RowMatrix& points_;
  std::span<const Component> priors_;
  Index least_k_;
  Vector size_terms_;  ///< The part of a row's log odds for a cluster that its size alone decides.
  Random random_;
  Index k_ = 0;
  std::vector<Index> labels_;
  RowMatrix statistics_;
  Vector chances_;
};

}  // namespace cuelbo::detail
