#include "models/laws/row_program.hpp"

namespace cuelbo::detail {

RowProgram::RowProgram(const ResponseLaw& law, const ObservedRows& some)
    : rows(size_of(some.response)), outputs(law.outputs()), nuisances(law.nuisances()) {
  JointTerms terms;
  std::vector<Value> etas;
  std::vector<Value> others;
  while (size_of(etas) < outputs) etas.push_back(terms.add_unknowns("predictor", rows));
  while (size_of(others) < nuisances) others.push_back(terms.add_unknowns("nuisance", 1));
  compiled =
      compile_output(weighted_log_density(law, some, etas, others), terms.unknowns, terms.inputs);
}

RowEvaluator::Cells RowEvaluator::inputs(const RowProgram& program, Index cases) {
  program_ = &program;
  executable_ = host_->load(program.compiled.program);
  memory_.reset();
  frame_.draws = cases;
  frame_.inputs = frame_.unknowns = program.rows * program.outputs + program.nuisances;
  origin_.resize(std::max(origin_.size(), to_size(frame_.inputs)));
  frame_.centre = origin_.data();
  frame_.data = {host_->share(program.compiled.constants.data).get()};
  frame_.indices = program.compiled.constants.indices.data();
  frame_.deviation = memory_.batch(frame_.inputs, cases);
  frame_.outputs = memory_.batch(program.rows, cases);
  frame_.scratch = memory_.array<char>(executable_->scratch_bytes(cases));
  return {frame_.deviation.row<double>(0), frame_.inputs, cases, frame_.deviation.stride};
}

RowEvaluator::Cells RowEvaluator::inputs(const RowProgram& program, Index cases,
                                         const Vector& nuisances) {
  Cells all = inputs(program, cases);
  all.bottomRows(program.nuisances).colwise() = nuisances;
  return all;
}

RowEvaluator::Cells RowEvaluator::run() {
  executable_->run(frame_);
  return {frame_.outputs.row<double>(0), program_->rows, frame_.draws, frame_.outputs.stride};
}

}  // namespace cuelbo::detail
