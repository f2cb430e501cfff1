// The library's side of InterruptCheck.
#pragma once

#include <cstddef>

namespace cuelbo::detail {

/// Asks this thread's InterruptCheck if that is due, and throws if the work is to stop.
void allow_interrupt();

/// The same in a loop of short steps, of which `done` have been taken.
inline void allow_interrupt(std::size_t done) {
  if (done % 1024 == 0) allow_interrupt();
}

/// Throws if a kernel has left its loops early. It asks nothing.
void throw_if_interrupted();

}  // namespace cuelbo::detail
