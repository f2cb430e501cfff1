#pragma once

#include <optional>
#include <vector>

#include "cuelbo/fit.hpp"

namespace cuelbo {

/// A difference between two figures, in nats.
struct Difference {
  double value = 0;
  double standard_error = 0;
};

struct RicherFamily {
  Family family = Family::full_rank;
  Difference gain;  ///< Its best ELBO less that of the fit's family.
};

/// Where the distance between a fit's ELBO and the log evidence lies.
struct Gap {
  Difference total;
  Difference optimiser;  ///< What a full ELBO fit of the same family gains.
  Difference family;     ///< What is left after that.
  std::vector<RicherFamily> richer{};
  /// The simplest family that gains nine tenths of what the best does. Unset if none gains both
  /// 0.01 nat and more than its error.
  std::optional<Family> advice{};
  bool reliable = false;  ///< Whether the log evidence is.
};

/// Refits the model in the fit's family and in richer ones, at many times the cost of one fit.
CUELBO_API Gap explain_gap(Context& context, const Model& model, const Fit& fit,
                           std::uint64_t seed = 0);

}  // namespace cuelbo
