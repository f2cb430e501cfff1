#pragma once

#include "estimate/draws.hpp"
#include "infer/evidence/reported_values.hpp"

namespace cuelbo::detail {

/// The draws of one proposal, made in rounds. Their log weights stay on the back end, which also
/// takes their moments. The host gets only those, and the few draws that a Posterior keeps.
class ProposalDraws {
 public:
  /// All three must outlive it. `options` gives the seed and the kind of sampling.
  ProposalDraws(Session& session, const Model& model, const Distribution& proposal,
                const EstimateOptions& options, Purpose purpose);

  /// Draws until there are this many in all, and returns their evidence.
  Evidence extend_to(Index total);
  [[nodiscard]] std::vector<double> log_weights() const;
  [[nodiscard]] WeightedSample sample() const { return values_.sample(); }
  /// Describes the first draw whose log density is NaN or plus infinity, if there is one.
  [[nodiscard]] const std::string& fault() const { return fault_; }

  /// With `variance`, that of the proposal's noise, the summary is sharpened by the known moments.
  Integral finish(const Evidence& evidence, std::optional<double> variance);

 private:
  void make_room(Index total);
  /// Returns false, having taken nothing, unless all the log weights are finite.
  bool take_on_backend(const Chunk& chunk, Index run, std::uint64_t seed);
  void take_on_host(const Chunk& chunk);

  Session& session_;
  const Model& model_;
  const Distribution& proposal_;
  Request request_;
  Purpose purpose_;
  int round_ = 0;
  Vector units_;  ///< The proposal's scales.
  ReportedValues values_;
  Buffer log_weights_;
  Index count_ = 0;
  Workspace scratch_;
  Vector sums_;     ///< Of the deviations in those units, not weighted,
  Vector squares_;  ///< and of their squares.
  std::string fault_;
  Index faults_ = 0;
  Index zero_weights_ = 0;
};

}  // namespace cuelbo::detail
