#pragma once

#include "traced/compile.hpp"

namespace cuelbo::detail {

struct TracedModel {
  ModelInfo info;
  Terms terms;
  Index rows = 0;  ///< The length of every likelihood term, or 0 if they differ.
  std::vector<double> tuned{};
  /// What the posterior reports. No values are needed if those are plain or positive unknowns.
  std::vector<std::string> reported_names{};
  std::vector<Value> reported{};
};

Model make_traced_model(TracedModel model);

}  // namespace cuelbo::detail
