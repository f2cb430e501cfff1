// What libFuzzer drives, and what the tests replay its findings through.
#pragma once

#include <string_view>
#include <vector>

namespace cuelbo::test {

struct FuzzTarget {
  std::string_view name;
  /// Returns whether the input was accepted, and false if it was refused with an Error. Any other
  /// exception is a fault.
  bool (*run)(std::string_view input);
};

const std::vector<FuzzTarget>& fuzz_targets();

}  // namespace cuelbo::test
