#pragma once

#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// The draws that are passing through the pipeline, in a back end's memory.
struct Chunk {
  Index draws = 0;
  kernels::Batch noise;           ///< Standard normals, which the family may overwrite.
  kernels::Batch deviation;       ///< z less q's centre.
  double* log_weights = nullptr;  ///< The family sets -log q(z), and the model adds log p(x, z).
  kernels::Batch gradient;        ///< The model sets d log p / dz, if this batch is present.
  double* log_likelihoods = nullptr;  ///< The model sets log p(x | z), if this is present.
  Index first = 0;                    ///< The first draw's number.
  kernels::Batch tuned_gradient{};    ///< Set along with the gradient, if the model has any.
};

}  // namespace cuelbo::detail
