#pragma once

#include "models/traced/compile.hpp"

namespace cuelbo::detail {

struct TracedModel {
  ModelInfo info;
  JointTerms terms;
  Index rows = 0;  ///< The length of every likelihood term, or 0 if they differ.
  std::vector<double> tuned{};
  /// What the posterior reports. No values are needed if those are plain or positive unknowns.
  std::vector<std::string> reported_names{};
  std::vector<Value> reported{};
  bool normalised = true;
  std::string too_fine{};  ///< The name of any data that vary only in digits that f32 lacks.
  std::vector<double>
      response{};  ///< The first values that it observes, if there is one for each row.
};

Model make_traced_model(TracedModel model);

}  // namespace cuelbo::detail
