#pragma once

#include <algorithm>
#include <chrono>
#include <limits>

namespace cuelbo::bench {

/// The fastest of `repeats` calls, in seconds.
template <class Work>
double fastest_of(int repeats, const Work& work) {
  double fastest = std::numeric_limits<double>::infinity();
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    fastest = std::min(fastest, taken.count());
  }
  return fastest;
}

}  // namespace cuelbo::bench
