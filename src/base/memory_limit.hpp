#pragma once

#include <cstddef>
#include <string_view>

namespace cuelbo::detail {

/// Throws InputError if so many doubles are more than the machine, the container or the process's
/// limits allow. Otherwise the system might end the process without a word.
void require_memory(std::size_t doubles, std::string_view subject);

}  // namespace cuelbo::detail
