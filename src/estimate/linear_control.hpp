#pragma once

#include <optional>

#include "estimate/draws.hpp"
#include "runtime/draw_sums.hpp"

namespace cuelbo::detail {

/// A control variate for path gradients (Miller et al. 2017): a model of log p's gradient that is
/// linear in the noise, so that its mean is known. It needs only the noise's first two moments.
class LinearControl {
 public:
  /// Fits the model by central differences, one sd each way along each column of q's scale.
  LinearControl(Session& session, const Model& model, const Distribution& q,
                const Request& request);

  void start(Workspace& workspace, Index capacity);
  void add(const Chunk& chunk);
  /// What the model's gradient came to over the draws, less its mean.
  [[nodiscard]] DenseGradient excess(Index draws) const;

 private:
  Index dim_;
  std::vector<double> probes_;  ///< The gradient at +1 along each column, then at -1.
  std::optional<RowTotals> sums_;
  std::optional<OuterTotals> squares_;
};

}  // namespace cuelbo::detail
