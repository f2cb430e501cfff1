#pragma once

#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// What a target offers if it is trained on minibatches.
class Network {
 public:
  virtual ~Network() = default;
  [[nodiscard]] virtual Fit train_all(Session& session, const Model& model,
                                      const FitOptions& options) const = 0;
};

}  // namespace cuelbo::detail
