// Priors that the models of a sweep share, and those of its checkpoints.
#pragma once

#include <set>

#include "models/regression/spec.hpp"

namespace cuelbo::detail {

/// The priors that name one of these parameters.
std::vector<NamedPrior> priors_among(std::span<const NamedPrior> priors,
                                     std::span<const Parameter> parameters);

/// Refuses a prior that names none of the parameters, or has the wrong support. They may repeat.
void require_known_priors(std::span<const NamedPrior> priors,
                          std::span<const Parameter> parameters);

/// Release 1.0.0 had other default priors, and its calls could not name any. Its checkpoints suit
/// only calls that bring those priors back.
class FirstReleasePriors {
 public:
  /// `adapted` is as in RegressionSpec.
  void compare(const ModelCall& call, bool adapted);
  /// What the calls need, or nothing if they have those priors.
  [[nodiscard]] std::string advice() const;

  /// As that release described the model.
  static ModelInfo describe(const Model& model);
  /// The call, if the model is a regression.
  static std::optional<ModelCall> call_of(const Model& model);

 private:
  std::set<std::string> to_add_;
  std::set<std::string> to_remove_;
};

}  // namespace cuelbo::detail
