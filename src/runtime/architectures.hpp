#pragma once

#include <algorithm>
#include <charconv>
#include <string_view>

namespace cuelbo::detail {

/// Whether kernels built for `architectures`, which are CMake's with commas between them, run on a
/// card of this compute capability, such as 86. A driver older than the toolkit compiles no PTX.
inline bool has_code_for(std::string_view architectures, int capability, bool compiles_ptx) {
  while (!architectures.empty()) {
    const std::string_view own = architectures.substr(0, architectures.find(','));
    architectures.remove_prefix(std::min(own.size() + 1, architectures.size()));
    int built = 0;
    // A word, such as "native", says nothing, so starting the card will show.
    if (std::from_chars(own.data(), own.data() + own.size(), built).ec != std::errc()) return true;
    const bool machine_code = !own.ends_with("-virtual") && built / 10 == capability / 10;
    const bool ptx = !own.ends_with("-real") && compiles_ptx;
    if (built <= capability && (machine_code || ptx)) return true;
  }
  return false;
}

}  // namespace cuelbo::detail
