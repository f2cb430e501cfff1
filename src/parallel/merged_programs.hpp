// One launch for the draws of many traced models that have one shape.
#pragma once

#include "core/session.hpp"
#include "traced/frame.hpp"
#include "traced/program.hpp"

namespace cuelbo::detail {

struct ShapedProgram {
  const kernels::Program& program;
  ProgramShape shape;
  std::span<const double> data;
  std::span<const std::int32_t> indices;
};

struct RunRequest {
  const ShapedProgram& shaped;
  const kernels::Frame& frame;  ///< On the host, and in double.
};

/// It reorders the requests.
void run_programs(Session& session, std::span<RunRequest*> requests);

}  // namespace cuelbo::detail
