// Any law's log density on the host, for many values of some rows' linear predictors at once.
#pragma once

#include "models/laws/laws.hpp"
#include "models/traced/compile.hpp"
#include "traced/frame.hpp"

namespace cuelbo::detail {

struct RowProgram {
  RowProgram(const ResponseLaw& law, const ObservedRows& some);

  Index rows;
  Index outputs;
  Index nuisances;
  CompiledOutput compiled;
};

/// One thread's memory for running them. Each column is one case, and takes a SIMD lane.
class RowEvaluator {
 public:
  using Cells = Eigen::Map<RowMatrix, 0, Eigen::OuterStride<>>;

  /// Starts a run. The caller then fills each row of the program's, for each output in turn, and a
  /// row for each nuisance, unconstrained.
  Cells inputs(const RowProgram& program, Index cases);
  /// The same, where all the cases have these nuisances.
  Cells inputs(const RowProgram& program, Index cases, const Vector& nuisances);
  /// Each row's log density, times its weight. The inputs stay as they are.
  Cells run();

 private:
  std::unique_ptr<Backend> host_ = make_host_backend();
  Workspace memory_{*host_};
  const RowProgram* program_ = nullptr;
  std::unique_ptr<Executable> executable_;
  std::vector<double> origin_;
  kernels::Frame frame_;
};

}  // namespace cuelbo::detail
