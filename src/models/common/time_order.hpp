#pragma once

#include "models/common/source.hpp"

namespace cuelbo::detail {

/// The rows of a series in the order of the column that its option `time` names, or else of the
/// table's dates. Throws InputError if they are out of order and the right one is not plain.
Rows in_time_order(const Source& source);

/// Whether a series would consider this column for its times.
bool may_tell_time(const Column& column);

}  // namespace cuelbo::detail
