#pragma once

#include <string>

#include "schema/result_json.hpp"

namespace cuelbo::cli {

/// The last line of a result's text, from its keys: where it ran, and why. Empty if they do not
/// say.
std::string device_line(const json::Json& result);

}  // namespace cuelbo::cli
