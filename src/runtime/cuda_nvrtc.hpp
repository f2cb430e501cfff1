#pragma once

#include <string>

namespace cuelbo::detail {

/// Compiles CUDA C++ that may include the kernels' headers. The result is PTX, or machine code for
/// this GPU if its driver is too old for NVRTC's PTX.
std::string compile_for(int gpu, const std::string& source);

}  // namespace cuelbo::detail
