// The one table of a traced model's operations and distributions, for front ends that name them.
#pragma once

#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "cuelbo/traced.hpp"

namespace cuelbo::schema {

struct TracedFunction {
  using Value = traced::Value;
  using Distribution = traced::Distribution;
  using V = const Value&;
  using D = const Distribution&;
  using Values = const std::vector<Value>&;
  using Parts = const std::vector<Distribution>&;
  /// It keeps its own type, so that Python binds it directly.
  using Pointer = std::variant<Value (*)(V), Value (*)(V, V), Value (*)(V, V, V), Value (*)(Values),
                               Value (*)(Values, V), Value (*)(D, V), Distribution (*)(V),
                               Distribution (*)(V, V), Distribution (*)(V, V, V),
                               Distribution (*)(D, V, V), Distribution (*)(Values, V, V),
                               Distribution (*)(V, Parts), Distribution (*)(Values, Parts)>;

  const char* name;
  std::string_view parameters;  ///< For messages.
  Pointer pointer;
  std::string_view symbol{};  ///< Another name, for an operator.
};

/// Rows that share a name or a symbol differ in their parameters.
CUELBO_API std::span<const TracedFunction> traced_functions();

using TracedOperand = std::variant<traced::Value, traced::Distribution>;

/// Calls the first function of this name or symbol that the arguments fit. The elements of a list
/// are given one by one.
TracedOperand apply_by_name(std::string_view name, std::span<const TracedOperand> arguments);

}  // namespace cuelbo::schema
