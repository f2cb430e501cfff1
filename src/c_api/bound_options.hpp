#pragma once

#include "c_api/option_reader.hpp"

namespace cuelbo::c_api {

/// Reads "bound" and its settings, with the names and defaults of the command line.
Bound read_bound(OptionReader& reader, Bound::Kind otherwise);

}  // namespace cuelbo::c_api
