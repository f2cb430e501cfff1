#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>

#include "cuelbo/cuelbo.hpp"

namespace cuelbo::bench {

/// Registers a case that is timed by the wall clock, since its work is on other threads or a GPU.
void add_case(const std::string& label, const std::function<void(benchmark::State&)>& body);

/// A counter of `count` things in each iteration, shown per second.
inline benchmark::Counter per_second(double count) {
  return {count, benchmark::Counter::kIsIterationInvariantRate};
}

/// `prefix` names the device and the precision.
void add_estimate_cases(const std::string& prefix, const ContextOptions& options);
void add_fit_cases(const std::string& prefix, const ContextOptions& options);
void add_read_cases();

}  // namespace cuelbo::bench
