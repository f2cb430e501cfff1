// The "design" of a saved fit.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "formula/design.hpp"

namespace cuelbo::detail {

nlohmann::ordered_json describe_design(const Design& design);

/// Refuses one that could not encode rows.
Design read_design(const nlohmann::ordered_json& json);

}  // namespace cuelbo::detail
