#pragma once

#include "traced/frame.hpp"
#include "traced/program.hpp"

namespace cuelbo::kernels::cpu {

/// How one thread's scratch memory is divided, in bytes from its start.
struct InterpreterLayout {
  static constexpr Index kTileBytes = 1 << 15;  // all of a body's tiles, to stay in the L1 cache
  static constexpr Index kMostTileRows = 64;
  static constexpr Index kRowBytes = kDrawPadding * sizeof(float);

  explicit InterpreterLayout(const Program& program) {
    Index slots = 0;
    Index names = 0;
    Index depth = 0;
    for (const Loop& loop : program.loops) {
      slots = at_least(slots, loop.slots);
      names = at_least(names, static_cast<Index>(loop.slot_of.size()));
      for (const Instruction& step : loop.body) depth = at_least(depth, step.depth);
    }
    adjoints = program.rows * kRowBytes;
    tiles = adjoints + (program.differentiates ? 2 * program.rows * kRowBytes : 0);
    matrix = tiles + at_least(slots * kRowBytes, kTileBytes);
    operands = matrix + kMostTileRows * depth * Index{sizeof(double)};
    bytes = round_up(operands + names * 2 * Index{sizeof(void*)}, kRowBytes);
  }

  Index adjoints;
  Index tiles;
  Index matrix;
  Index operands;
  Index bytes;
};

/// Runs a program with packs of `Bytes` bytes. The frame's scratch has a layout for each worker.
template <int Bytes>
struct Interpreter {
  static void run(const Program& program, const InterpreterLayout& layout, const Frame& frame,
                  bool single_precision, int workers);
};

}  // namespace cuelbo::kernels::cpu
