#pragma once

#include "models/traced/storage.hpp"
#include "traced/program.hpp"

namespace cuelbo::detail {

/// A log joint: the sum of all the elements of all the terms.
struct JointTerms {
  Index unknowns = 0;
  Index inputs = 0;
  std::vector<Value> priors{};
  std::vector<Value> likelihoods{};

  /// Declares the next unknowns, of a model that tunes nothing.
  Value add_unknowns(std::string name, Index count) {
    inputs = unknowns += count;
    return make_node({.kind = Node::Kind::unknown,
                      .size = count,
                      .first = unknowns - count,
                      .name = std::move(name),
                      .named = true});
  }
};

struct CompiledDensity {
  Constants constants;
  kernels::Program value;
  kernels::Program gradient;  ///< With the value.
};

/// Kept nodes are computed first. Each term then adds its value and its derivatives in one loop,
/// and the kept nodes pass their adjoints back in reverse order, computing their bodies again.
CompiledDensity compile_density(const JointTerms& terms);

struct CompiledOutput {
  Constants constants;
  kernels::Program program;
};

CompiledOutput compile_output(const Value& output, Index unknowns, Index inputs);

}  // namespace cuelbo::detail
