#pragma once

#include <unordered_map>

#include "sweep/full_fits.hpp"

namespace cuelbo::detail {

/// Scores models on one device.
class Scorer {
 public:
  Scorer(Session& session, const Space& space, const SweepOptions& options)
      : session_(session), space_(space), options_(options), resident_(session.backend()) {}

  /// Each model's record goes to `records`, under its tag, by the time that `finish` returns.
  void start(Effort effort, std::string& records);
  void add(std::uint64_t tag, const Key& key, const Score& so_far);
  void finish();

 private:
  /// A model that waits for the next batch. Its draws may be split among several tasks.
  struct Waiting {
    std::uint64_t tag;
    std::uint64_t observed;
    std::size_t first_task;
    std::size_t tasks;
  };

  /// Whether its draws give a k-hat and a posterior.
  [[nodiscard]] bool looks_closely() const;
  void enqueue(std::uint64_t tag, const Key& key, const Score& so_far);
  void place_designs();
  void record(const Waiting& model, Score score, std::span<const kernels::SweptResult> results,
              std::span<const kernels::WeightedSums> moments);

  Session& session_;
  const Space& space_;
  const SweepOptions& options_;
  Effort effort_ = Effort::screened;
  std::string* records_ = nullptr;

  std::vector<TaggedKey> to_fit_;
  std::vector<Waiting> waiting_;
  std::vector<kernels::SweptTask> tasks_;
  std::vector<std::int32_t> columns_;
  std::vector<std::shared_ptr<const Problem>> problems_;
  std::unordered_map<std::size_t, Index> design_of_base_;
  Index numbers_ = 0;

  /// The last batch's designs stay on the device, for the next to use.
  Workspace resident_;
  std::vector<std::shared_ptr<const Problem>> placed_;
  kernels::SweepBatch batch_;
};

}  // namespace cuelbo::detail
