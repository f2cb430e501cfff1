#pragma once

#include "models/traced/storage.hpp"
#include "traced/program.hpp"

namespace cuelbo::detail {

/// Writes one loop's body: the elements of some nodes of one size, and then, if asked, their
/// derivatives in reverse.
class Body {
 public:
  using Name = kernels::Name;
  /// An adjoint of exactly 1, which needs no instruction.
  static constexpr Name kOne = -2;

  /// A top that has rows is read from them, unless this `defines` it.
  Body(const Storage& storage, std::vector<const Node*> tops, bool defines = false);

  /// Passes each element to an action that uses it.
  void send(kernels::Action action, kernels::Place place = {}, std::size_t top = 0);
  /// An action that gives a result from no argument.
  Name read(kernels::Action action, kernels::Place place = {});
  /// Adds to the adjoints of every row that was read, given each top's own.
  void differentiate(const std::vector<Name>& given);

  /// Without the instructions whose results are never used.
  [[nodiscard]] kernels::Loop finish(bool likelihood) const;

 private:
  [[nodiscard]] bool is_read(const Node& node) const;
  /// The instruction that reads or multiplies a node's rows, given an action for each.
  [[nodiscard]] kernels::Instruction access(const Node& node, kernels::Action plain,
                                            kernels::Action product) const;
  Name add(kernels::Instruction step);
  Name compute(Op op, const std::vector<Name>& arguments, kernels::AnyKernel kernel = {});
  Name spelled_out(Name adjoint);
  Name scaled(Name adjoint, Name factor);
  Name share_for(const Node& node, std::size_t argument, Name adjoint);

  const Storage& storage_;
  std::vector<const Node*> tops_;
  bool defines_;
  std::vector<const Node*> nodes_;
  std::unordered_map<const Node*, Name> names_;
  /// Each has a run of names: its result's, and then one for its slope in each argument.
  std::vector<kernels::Instruction> steps_;
};

}  // namespace cuelbo::detail
