// Constrained unknowns, as functions of unconstrained ones.
#pragma once

#include "models/traced/law.hpp"

namespace cuelbo::detail {

struct Unknown {
  enum class Kind : std::uint8_t { real, positive, interval, simplex, ordered, correlation_root };

  Kind kind;
  Value free;   ///< What q describes.
  Value value;  ///< Named, and with its bounds.
  Value log_jacobian;

  [[nodiscard]] const std::string& name() const { return value.node()->name; }
};

/// `free` has the unknown's name. The bounds are for an interval.
Unknown constrain(Unknown::Kind kind, const Value& free, double low = 0, double high = 1);

/// Refuses a prior whose support is not the unknown's range, as it would not integrate to 1 there.
void require_same_range(const Unknown& unknown, const Law& prior, bool whole);

}  // namespace cuelbo::detail
