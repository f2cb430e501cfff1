#pragma once

#include "parallel/checkpoint.hpp"
#include "parallel/collective.hpp"

namespace cuelbo::detail {

/// Items whose results depend on nothing but the item.
struct Work {
  std::string_view task;
  Index count = 0;
  Index least_share = 1;  ///< Items worth giving a device at once.
  /// An item's tag in the checkpoint.
  std::function<std::uint64_t(Index item)> tag{};
  /// Adds a record for each item, tagged with the item's number. Workers call it at the same time.
  std::function<void(std::size_t worker, std::span<const Index> items, std::string& records)> run{};
  /// Called for every item in order, in every process.
  std::function<void(Index item, std::string_view result)> use{};
  /// Whether a result from a checkpoint can be used. One that cannot is computed again.
  std::function<bool(std::string_view result)> is_sound{};
};

/// The devices of all the processes that share a job. Each process takes the same steps in the same
/// order, and gets every result.
class WorkerPool {
 public:
  /// `identity` stands for the job's inputs, on which the processes must agree.
  WorkerPool(Context& context, const Sharing& sharing, std::uint64_t identity);

  /// This process's workers.
  [[nodiscard]] std::size_t workers() const { return sessions_.size(); }
  [[nodiscard]] Session& session(std::size_t worker) const { return *sessions_[worker]; }
  [[nodiscard]] bool leads() const { return cluster_.rank == 0; }

  void open_checkpoint(const std::filesystem::path& path, double seconds);
  void save_checkpoint() { checkpoint_.save(); }

  /// Shares out the items in waves. Returns how many were found in the checkpoint.
  Index map(const Work& work);

  // NOLINTNEXTLINE(modernize-use-nodiscard): many steps have nothing to share
  std::vector<std::string> collective(const std::function<std::string()>& step) const {
    return detail::collective(cluster_, step);
  }

 private:
  [[nodiscard]] std::string run_share(const Work& work, const std::vector<Index>& items) const;

  Session& reporter_;
  Cluster cluster_;
  std::vector<std::unique_ptr<Session>> sessions_;
  JobIdentity job_;
  Index first_worker_ = 0;
  Index all_workers_ = 0;
  Checkpoint checkpoint_;
};

}  // namespace cuelbo::detail
