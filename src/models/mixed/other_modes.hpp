// Where the rows' log densities are not concave, a coefficient or a crossed effect may fit either
// of two sets of rows. Draws about one of those modes show no sign of the other.
#pragma once

#include "models/mixed/field_normal.hpp"

namespace cuelbo::detail {

/// Looks along each entry of the field but the leaves', whose lattices find their own modes. It
/// returns the sum of the densities at the other peaks, as shares of that at the normal's mean.
double share_of_other_modes(const MixedData& data, const FieldNormal& normal,
                            const FieldPrior& prior, const Vector& nuisances);

}  // namespace cuelbo::detail
