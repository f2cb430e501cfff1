#pragma once

#include <string>

#include "runtime/backend.hpp"
#include "traced/program.hpp"

namespace cuelbo::detail {

inline constexpr const char* kTracedKernel = "traced";
inline constexpr const char* kTracedSplitsKernel = "add_traced_splits";

/// CUDA C++ for both kernels. Each takes a Frame, and runs in blocks of the TracedGrid's warps.
std::string generate_kernels(const kernels::Program& program, bool single_precision);

/// Its source has kTracedKernel alone. That takes a FrameList, and runs in blocks of one warp.
ProgramShape generate_shape(const kernels::Program& program);

}  // namespace cuelbo::detail
