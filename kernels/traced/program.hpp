// A traced model, compiled: loops over elements, each with a straight body. For each draw they
// share rows of values in the working precision, and as many rows of adjoints in double.
#pragma once

#include <array>
#include <vector>

#include "traced/operations.hpp"

namespace cuelbo::kernels {

/// The row, or datum, that position i of a loop uses.
struct Place {
  Index base = 0;
  bool moves = false;  ///< Whether it is base + i,
  Index table = -1;    ///< or else, with a table, base + indices[table + i].

  [[nodiscard]] bool fixed() const { return !moves && table < 0; }
};

enum class Action : std::uint8_t {
  // These give a result.
  compute,
  datum,
  value,
  adjoint,
  weight,   ///< What the likelihood's gradient is multiplied by.
  product,  ///< Row i of a matrix in the data, times the `depth` values at the place.
  // These use their first argument.
  store,
  store_sum,  ///< Over all the positions, as is the maximum.
  store_max,
  add_term,
  add_adjoint,
  add_product_adjoint,
};

/// A result within a body. Each is set once.
using Name = std::int32_t;
inline constexpr Name kNoName = -1;

template <std::size_t Count>
constexpr std::array<Name, Count> no_names() {
  std::array<Name, Count> names{};
  names.fill(kNoName);
  return names;
}

struct Instruction {
  Action action = Action::compute;
  Place place{};
  std::array<Name, kMostArguments> arguments = no_names<kMostArguments>();
  Op op = Op::add;
  AnyKernel kernel{};
  Index matrix = 0;
  Index depth = 0;
  Name result = kNoName;
  /// In each argument, where the operation gives one and it is wanted.
  std::array<Name, kMostSlopes> slopes = no_names<kMostSlopes>();
  bool uniform = false;  ///< Whether the result is the same at every position.
};

struct Loop {
  /// In a scan, each position needs the one before it, or for the adjoints the one after.
  enum class Order : std::uint8_t { any, forward, backward };

  Index count = 0;
  bool likelihood = false;
  std::vector<Instruction> body{};
  /// Where each name is kept. Names that are not needed at the same time share a slot.
  std::vector<std::int32_t> slot_of{};
  Index slots = 0;
  Order order = Order::any;
};

struct Program {
  std::vector<Loop> loops;
  Index rows = 0;
  bool differentiates = false;
  /// Value rows to copy out, in place of a density. Only the CPU does this.
  Index first_output = 0;
  Index outputs = 0;
};

}  // namespace cuelbo::kernels
