// A regression's priors: the defaults, prior_scale, and those that the user names.
#pragma once

#include <optional>
#include <vector>

#include "base/moments.hpp"
#include "formula/design.hpp"
#include "models/regression/spec.hpp"

namespace cuelbo::detail {

using kernels::kPriorWidth;
/// How many times wider than the defaults the WidePriors are.
inline constexpr double kWideFactor = 1000;

/// What the default priors of its extras follow. The spec needs its response and spread.
kernels::ResponseScale response_scale(const RegressionSpec& spec);

/// What a call says of its priors.
struct PriorChoices {
  std::optional<double> scale;
  std::vector<NamedPrior> named;
  SparePriors spare = SparePriors::refused;
  bool adapts = true;
  bool has_groups = false;
};

/// The sd of a lone (1 | g).
inline constexpr Extra kTau{"tau", Extra::Role::scale, kernels::default_scale_prior};

/// Gives each unknown the prior that a call names, or else that of its prior_scale.
struct PriorChooser {
  std::optional<double> scale;
  GivenPriors given;
  std::vector<StatedPrior> stated{};

  /// For a coefficient, in the units in which it is fitted. There is none if it keeps its default.
  std::optional<Prior> stated_for(const DesignColumn& column);
  Prior choose(const Extra& extra, const kernels::ResponseScale& data,
               Interval support = kAboveZero);
};

/// One that says little.
Prior vague_prior(const Extra& extra, const kernels::ResponseScale& data);

/// Sets the spec's level and spread from its response, and from those its coefficients' default
/// priors. It returns whether `adapts` changed them.
bool set_usual_priors(RegressionSpec& spec, const std::vector<Moments>& moments, bool adapts,
                      std::string_view first_name);

/// Sets the priors of `spec`, which already has its likelihood and data, and lists its parameters.
/// `moments` describes the columns as they are fitted. The default priors follow the units of the
/// response and of each column.
void assign_priors(RegressionSpec& spec, const std::vector<DesignColumn>& columns,
                   const std::vector<Moments>& moments, const PriorChoices& choices);

}  // namespace cuelbo::detail
