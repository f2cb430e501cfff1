#pragma once

#include "base/moments.hpp"
#include "models/general/general.hpp"

namespace cuelbo::detail {

/// Scales a term's columns, whose moments these are, before and after. Correlated slopes are
/// centred too. Independent ones cannot be, as that would change the model.
void standardize_effects(GroupDesign& group, std::vector<Moments>& moments);

/// Adds the unknowns of one of the regression's group terms, with their priors.
void add_scales(GeneralRegression& regression, const GroupDesign& group,
                const std::vector<Moments>& moments);

/// As in "Days", or "high:Days" if each class has its own.
std::string name_of_effect(const Design& design, const DesignColumn& column, std::size_t output);

}  // namespace cuelbo::detail
