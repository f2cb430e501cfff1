#pragma once

#include <cuelbo/cuelbo.hpp>

namespace cuelbo::cli {

/// This process's devices, and the other processes if mpirun or srun started it.
class Launch {
 public:
  /// With `shares`, it takes its share of `gpus`, or if that is empty, of the node's. With
  /// `use_mpi` too, it joins the others.
  Launch(ContextOptions options, bool shares, std::vector<int> gpus, bool use_mpi);

  [[nodiscard]] Context& context() { return context_.value(); }
  [[nodiscard]] const Sharing& sharing() const { return sharing_; }
  /// A sentence on what this MPI keeps the process from doing, or nothing.
  [[nodiscard]] const std::string& limitation() const { return limitation_; }

  /// Leaves MPI after success.
  void finish() const;

 private:
  std::optional<Context> context_;
  Sharing sharing_;
  std::string limitation_;
  bool joined_ = false;
};

/// Leaves MPI after a failure, if the process is in it. Ranks that all fail leave together. If any
/// has not, it may be waiting for this one, so this stops them all.
void leave_after_failure(int status);

}  // namespace cuelbo::cli
