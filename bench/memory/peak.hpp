#pragma once

#include <sys/resource.h>

#include "cuelbo/error.hpp"

namespace cuelbo::bench {

/// Of the whole process, so far.
inline double peak_megabytes() {
  rusage usage{};
  if (getrusage(RUSAGE_SELF, &usage) != 0) throw cuelbo::Error("cannot read the memory in use");
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

}  // namespace cuelbo::bench
