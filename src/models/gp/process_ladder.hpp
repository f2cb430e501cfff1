// Processes with more and more inducing points, of which a fit uses the cheapest that will do.
#pragma once

#include "models/gp/dense_process.hpp"
#include "models/gp/sparse_process.hpp"

namespace cuelbo::detail {

class ProcessLadder {
 public:
  /// With `inducing` there is one rung. With `integrates`, the process will be fitted thousands of
  /// times, so the ladder starts lower, and may end in an exact process.
  ProcessLadder(Session& session, const ProcessData& data, std::optional<Index> inducing,
                bool integrates);

  [[nodiscard]] Index top() const { return size_of(sizes_) - 1; }
  /// Starts afresh on this rung, from 0.
  Process& use(Index rung);

  [[nodiscard]] Index rung() const { return rung_; }
  [[nodiscard]] bool is_exact() const { return ends_exact_ && rung_ == top(); }
  [[nodiscard]] Process& process() {
    if (is_exact()) return dense_;
    return sparse_;
  }
  [[nodiscard]] SparseProcess& sparse() { return sparse_; }
  [[nodiscard]] Index points() const { return sizes_[to_size(rung_)]; }
  /// Whether more inducing points would be of no use.
  [[nodiscard]] bool has_every_input() const { return is_exact() || (has_all_ && rung_ == top()); }

 private:
  SparseProcess sparse_;
  DenseProcess dense_;
  Matrix points_;
  std::vector<Index> sizes_;
  bool has_all_ = false;
  bool ends_exact_ = false;
  Index rung_ = 0;
};

}  // namespace cuelbo::detail
