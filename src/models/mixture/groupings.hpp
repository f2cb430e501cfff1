// Ways to share a data set's clusters among k components, best first.
//
// With fewer components than clusters, each way is a mode of the posterior, and coordinate ascent
// cannot carry a cluster from one component to another. So the rows are cut into many small pieces,
// the pieces are merged into a tree, and its branches are moved whole. A grouping is scored in
// closed form from the pieces' statistics, at a cost that does not depend on the number of rows.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "models/mixture/mixture_factors.hpp"

namespace cuelbo::detail {

class Groupings {
 public:
  static constexpr Index kMostPieces = 64;

  /// `pieces` has the statistics of each. The tree is cut into `spare` more branches than there are
  /// clusters or components. The session, the prior and `random` must outlive this.
  Groupings(Session& session, const Component& prior, RowMatrix pieces, Index k, Index spare,
            Random& random);

  /// A bound on the evidence with a component for each cluster that the pieces seem to form. There
  /// is none unless they form more than k.
  [[nodiscard]] std::optional<double> richer_bound() const;

  /// The components' statistics under the best grouping that has not been given yet.
  std::optional<RowMatrix> next();
  /// Queues all that lie one move or one merge from the last one given.
  void add_neighbours();

 private:
  using Pieces = std::uint64_t;  ///< A set, with a bit for each.
  using Grouping = std::vector<Pieces>;

  /// Merges the pair that gains most until k are left, and returns every level, the finest first.
  std::vector<Grouping> agglomerate();
  void search();
  /// Moves branches while that gains. Pieces that are in no group get one.
  Grouping descend(Grouping groups);
  void enqueue(Grouping groups);
  Pieces draw_branch() { return branches_[random_() % branches_.size()]; }

  [[nodiscard]] Eigen::RowVectorXd statistics_of(Pieces set) const;
  [[nodiscard]] RowMatrix statistics_of(const Grouping& groups) const;
  /// What a component with these pieces adds to the log marginal.
  double score(Pieces set);
  double score(const Grouping& groups);

  Session& session_;
  const Component& prior_;
  RowMatrix pieces_;
  Index k_;
  Random& random_;
  double score_of_prior_;
  Grouping clusters_;  ///< The tree's best level.
  std::vector<Pieces> branches_;
  std::unordered_map<Pieces, double> scores_;
  std::set<Grouping> seen_;
  std::multimap<double, Grouping, std::greater<>> queue_;
  Grouping last_;
};

}  // namespace cuelbo::detail
