// The fitters. Each one's file or header says what it needs of a target.
#pragma once

#include "core/options.hpp"
#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// L-BFGS or Adam on the reparameterised bound, for a Density.
extern const Fitter kReparameterised;
/// For a Density whose unknowns are indicators.
extern const Fitter kDiscrete;
/// For a target that is Conjugate.
extern const Fitter kCoordinateAscent;
/// For a target with LocalLatents.
extern const Fitter kVariationalEm;
/// For a target with a LatentField of a FieldQ,
extern const Fitter kLaplace;
/// or of a ScoredField.
extern const Fitter kScoredLaplace;
/// For a target that is a Network.
extern const Fitter kTraining;

/// Refuses the options that neither the fitter nor the model itself takes.
inline void take_options(const Model& model, const FitOptions& options,
                         std::vector<OptionGroup> taken = {}) {
  for (const OptionGroup group : model.target()->options()) taken.push_back(group);
  refuse_other_options(options, taken, model.info().call);
}

}  // namespace cuelbo::detail
