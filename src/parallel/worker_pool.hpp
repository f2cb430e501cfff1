#pragma once

#include "parallel/checkpoint.hpp"
#include "parallel/peers.hpp"

namespace cuelbo::detail {

/// What to do with items whose results depend on nothing but the item. Each process has its own.
struct Work {
  std::string_view task;
  Index least_share = 1;  ///< Items worth giving a device at once.
  /// An item's tag in the checkpoint.
  std::function<std::uint64_t(Index item)> tag{};
  /// Adds a record for each item, tagged with the item's number. Workers call it at the same time.
  std::function<void(std::size_t worker, std::span<const Index> items, std::string& records)> run{};
  /// Called in the item's own process, in no fixed order.
  std::function<void(Index item, std::string_view result)> use{};
  /// In place of `use` and a checkpoint, for items from `deal`: called for all of them in order, in
  /// every process.
  std::function<void(std::string_view result)> merge{};
  /// Whether a result from a checkpoint can be used. One that cannot is computed again.
  std::function<bool(std::string_view result)> is_sound{};
};

/// How a process evens out its items with the others'.
struct Loan {
  Index lent = 0;
  /// What it takes of all that are lent, in the order of the lenders' ranks.
  Index first_borrowed = 0;
  Index borrowed = 0;
};

/// The devices of all the processes that share a job. Each process takes the same steps in the same
/// order, within Peers::together.
class WorkerPool {
 public:
  /// `identity` stands for the job's inputs, on which the processes must agree.
  WorkerPool(Context& context, const Sharing& sharing, std::uint64_t identity);

  /// This process's workers.
  [[nodiscard]] std::size_t workers() const { return sessions_.size(); }
  [[nodiscard]] Session& session(std::size_t worker) const { return *sessions_[worker]; }
  [[nodiscard]] Peers& peers() { return peers_; }

  /// Only the leading process holds the checkpoint.
  void open_checkpoint(const std::filesystem::path& path, double seconds);
  void save_checkpoint() { checkpoint_.save(); }

  /// This process's share of the numbers below `count`, in ascending order.
  [[nodiscard]] std::vector<Index> deal(Index count) const;
  /// What leaves every worker with as many items, when this process has `count`.
  [[nodiscard]] Loan even_out(Index count);
  /// Uses the results that the checkpoint has, and removes their items. Returns how many it had for
  /// all the processes.
  Index recall(const Work& work, std::vector<Index>& items);
  /// Runs the items in waves. Progress starts from `recalled`.
  void map(const Work& work, std::span<const Index> items, Index recalled = 0);

 private:
  [[nodiscard]] Index all_workers() const { return first_workers_.back(); }
  [[nodiscard]] std::string look_up(const std::vector<std::uint64_t>& tags);
  [[nodiscard]] std::string run_share(const Work& work, std::span<const Index> items) const;
  void pass_on(const Work& work, std::string_view records);

  Session& reporter_;
  Peers peers_;
  std::vector<std::unique_ptr<Session>> sessions_;
  JobIdentity job_;
  std::vector<Index> first_workers_{0};  ///< Of each rank, and then the number of workers.
  Checkpoint checkpoint_;
  bool saves_ = false;
  bool resumes_ = false;
};

}  // namespace cuelbo::detail
