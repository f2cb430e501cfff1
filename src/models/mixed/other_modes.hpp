// Where the rows' log densities are not concave, a coefficient or a crossed effect may fit either
// of two sets of rows. Draws about one of those modes show no sign of the other.
#pragma once

#include "models/mixed/sites.hpp"

namespace cuelbo::detail {

/// Looks along each entry of the field but the leaves', whose lattices find their own modes. It
/// returns the mass of the other modes, roughly, as a share of that of the sites' fit at z, whose
/// score is `value`. The law must have one output.
double share_of_other_modes(const MixedData& data, Backend& backend, const Sites& sites,
                            const Vector& z, double value);

}  // namespace cuelbo::detail
