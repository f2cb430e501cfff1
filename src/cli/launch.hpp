#pragma once

#include <cuelbo/cuelbo.hpp>
#include <deque>

namespace cuelbo::cli {

/// This process's devices, and the other processes if mpirun or srun started it.
class Launch {
 public:
  /// With `shares`, it takes `gpus`, or if that is empty, its share of the node's. With `use_mpi`
  /// too, it joins the others.
  Launch(ContextOptions options, bool shares, std::vector<int> gpus, bool use_mpi);

  [[nodiscard]] Context& context() { return contexts_.front(); }
  [[nodiscard]] const Sharing& sharing() const { return sharing_; }
  [[nodiscard]] bool is_shared() const { return joined_ || contexts_.size() > 1; }

  /// Only after success. A process that fails just exits, and the launcher then stops the rest,
  /// which may be waiting for it.
  void finish() const;

 private:
  std::deque<Context> contexts_;
  Sharing sharing_;
  bool joined_ = false;
};

}  // namespace cuelbo::cli
