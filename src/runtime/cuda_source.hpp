#pragma once

#include <string>

#include "traced/program.hpp"

namespace cuelbo::detail {

inline constexpr const char* kTracedKernel = "traced";
inline constexpr const char* kTracedSplitsKernel = "add_traced_splits";

/// CUDA C++ for both kernels. Each takes a Frame, and runs in blocks of the TracedGrid's warps.
std::string generate_kernels(const kernels::Program& program, bool single_precision);

}  // namespace cuelbo::detail
