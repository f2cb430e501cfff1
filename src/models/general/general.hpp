// A regression with any law for its rows. It is lowered to a traced graph, unless it has groups.
#pragma once

#include "core/target.hpp"
#include "models/common/source.hpp"
#include "models/laws/laws.hpp"
#include "models/regression/priors.hpp"

namespace cuelbo::detail {

/// One for each unknown. The prior of a cut is of the cut itself, and not of its gap.
using Priors = std::vector<NamedDensity>;

/// The unknowns are each output's coefficients, then the law's nuisances, and then any that a
/// mixed model adds. With ordered classes, the last coefficient is the first cut.
struct GeneralRows {
  LawPointer law;
  ObservedRows seen;
  Index features = 0;
  std::vector<double> design{};  ///< Row after row.
  std::vector<double> offset{};  ///< Empty if there is none.

  [[nodiscard]] Index coefficients() const { return features * law->outputs(); }
  [[nodiscard]] Index dim() const { return coefficients() + law->nuisances(); }
  [[nodiscard]] GeneralRows pick(std::span<const Index> rows) const;
};

struct GeneralRegression {
  ModelInfo info;
  GeneralRows rows;
  Design design;
  Rows used;  ///< Without any that have no weight.
  kernels::ResponseScale scale{};
  Priors priors{};
  Priors vague_priors{};  ///< They say little, and yet keep draws near a mode.
  PriorChooser chooser;

  void add_unknown(Parameter parameter, std::string term, const Prior& prior, const Prior& vague);
  /// Once every unknown is there: refuses spare priors, and completes the info.
  void finish();
};

GeneralRegression specify_general(const Source& source);

/// The same draws, which are columns, with each cut in place of its gap's logarithm.
Matrix with_cuts(Matrix unknowns, const ResponseLaw& law, Index coefficients);
/// And with every other value on its own scale too.
Matrix constrain_general(Matrix unknowns, const ResponseLaw& law, Index coefficients,
                         const Priors& priors);

/// Of the probability that independent draws of the cuts' priors come in order, or else 0.
double log_order_probability(const ResponseLaw& law, Index coefficients, const Priors& priors);

/// The same priors, with these densities.
Priors with_densities(Priors priors, std::span<const kernels::PriorDensity> densities);

}  // namespace cuelbo::detail
