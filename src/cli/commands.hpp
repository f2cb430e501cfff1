#pragma once

#include <span>

#include "cli/invocation.hpp"

namespace cuelbo::cli {

/// The table of options says which flags each command has.
struct Command {
  /// What follows DATA on the command line.
  struct Operand {
    const char* name = nullptr;
    const char* help = nullptr;
    int least = 1;
    int most = 1;  ///< -1 for no limit.
  };

  const char* name;
  const char* summary;
  Output (*run)(Invocation&);
  Operand operand{};
};

std::span<const Command> commands();

}  // namespace cuelbo::cli
