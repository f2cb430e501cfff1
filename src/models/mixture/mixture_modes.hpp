// The modes of a mixture's posterior at one k, as coordinate ascent finds them.
#pragma once

#include "models/mixture/groupings.hpp"
#include "models/mixture/mixture_starts.hpp"

namespace cuelbo::detail {

/// One mode.
struct Clustering {
  Ascent ascent;
  /// The last independent search that ended here.
  int search = 0;
  /// Whether two searches ended here, or no valley parts it from another mode.
  bool confirmed = false;

  [[nodiscard]] MixtureFactors& q() const { return ascent.as<MixtureFactors>(); }
  [[nodiscard]] Index k() const { return q().statistics().rows(); }
  /// How many components hold under half a row.
  [[nodiscard]] Index empty() const { return (q().sizes().array() < 0.5).count(); }
  [[nodiscard]] Index filled() const { return k() - empty(); }
  /// The posterior has a copy of the mode for each order of the components. Empty ones are alike.
  [[nodiscard]] double relabelled_elbo() const {
    return ascent.elbo() + kernels::log_gamma(static_cast<double>(k() + 1)) -
           kernels::log_gamma(static_cast<double>(empty() + 1));
  }
};

class MixtureModes {
 public:
  /// The job and the rows must outlive it.
  MixtureModes(const Job& job, MixtureRows& rows, Component prior, Index k)
      : job_(job), rows_(rows), prior_(std::move(prior)), k_(k) {}
  // Each mode refers to the prior.
  MixtureModes(const MixtureModes&) = delete;
  MixtureModes& operator=(const MixtureModes&) = delete;
  ~MixtureModes() = default;

  /// Ascends from this many more sets of rows that are far apart.
  void start_at_random(int starts);
  /// Ascends from components with these statistics.
  void start_from(const RowMatrix& statistics);
  /// Regroups the data's clusters in rounds, until the modes that hold the mass have each been
  /// found twice. Returns false if it gave up, when others like them are probably unseen (Good
  /// 1953).
  /// Unless this k `leads` the others, it goes on only if there seem to be more clusters than k.
  bool explore(bool leads);

  /// Those that may matter, the best first. That one is fully converged and sorted.
  [[nodiscard]] const std::vector<Clustering>& all() const { return modes_; }
  [[nodiscard]] const Clustering& best() const { return modes_.front(); }
  /// The probability of each, as far as their bounds tell.
  [[nodiscard]] Vector shares() const;
  [[nodiscard]] const Component& prior() const { return prior_; }

 private:
  /// Returns whether it ended at a mode that may matter, and is new to the present search.
  bool ascend_from(MixtureStarts& starts, Index start);
  bool ascend_from(const RowMatrix& statistics);
  /// Ascends from the best groupings until `patience` in a row find nothing new. Returns false if
  /// they found too many modes to go on.
  bool ascend_from(Groupings& groupings, Index patience);
  /// Returns whether the present search had not been there before.
  bool revisit(Clustering& mode) const;
  /// The known mode from which `q` diverges least, if there are any, and that divergence.
  std::pair<Clustering*, double> nearest_to(const MixtureFactors& q);
  [[nodiscard]] bool has_valley_between(const Clustering& a, const Clustering& b) const;
  /// How many passes over the rows, with this many components, take a few milliseconds.
  [[nodiscard]] Index quick_passes(Index components) const;
  [[nodiscard]] RowMatrix cut_into_pieces(Index round, Random& random) const;
  /// The lowest bound at which a mode may matter.
  [[nodiscard]] double floor() const;
  void rank();
  void finish_best();

  const Job& job_;
  MixtureRows& rows_;
  Component prior_;
  Index k_;
  int starts_ = 0;
  int search_ = 0;
  std::vector<Clustering> modes_;
};

}  // namespace cuelbo::detail
