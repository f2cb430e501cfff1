// The q of a regression's group effects. With the effects integrated out, the model has few
// unknowns and is fitted as any other. The centred and non-centred bounds give each effect a normal
// q whose mean is linear in those unknowns, which is the form of the best full-rank normal over
// them all.
#pragma once

#include <array>

#include "infer/fitters/variational_em.hpp"
#include "models/groups/grouped_evaluator.hpp"

namespace cuelbo::detail {

/// In the order of kernels::Effects.
inline constexpr auto kEffects =
    std::to_array<std::string_view>({"integrated", "centred", "noncentred"});
inline constexpr auto kNodeCounts = std::to_array<Index>({5, 9, 15, 25, 41, 65, 101});

/// What the user asked of the effects' q. A fit chooses whatever is unset.
struct EffectsOptions {
  std::optional<kernels::Effects> form;
  std::optional<Index> nodes;
};

/// The quadrature nodes to use before a fit has chosen them. Three are exact for normal noise.
Index default_nodes(const Grouped& data, const EffectsOptions& options, Index otherwise);

/// The density of the unknowns, with the effects taken out in this way.
Model marginalise_effects(const ModelInfo& info, std::shared_ptr<const Grouped> data,
                          Marginalisation how);

std::unique_ptr<LocalQ> integrate_effects(const Job& job, std::shared_ptr<const Grouped> data,
                                          const EffectsOptions& options);

}  // namespace cuelbo::detail
