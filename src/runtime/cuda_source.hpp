#pragma once

#include <string>

#include "traced/program.hpp"

namespace cuelbo::detail {

inline constexpr const char* kTracedKernel = "traced";

/// CUDA C++ for a kernel that takes a Frame, and runs in blocks of this many warps.
std::string generate_kernel(const kernels::Program& program, bool single_precision,
                            kernels::Index warps);

}  // namespace cuelbo::detail
