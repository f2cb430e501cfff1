// libFuzzer's entry point. CUELBO_FUZZ names the target.
#include <algorithm>

#include "fuzz/targets.hpp"
#include "support/data.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  using namespace cuelbo::test;
  static const auto target =
      std::ranges::find(fuzz_targets(), environment("CUELBO_FUZZ"), &FuzzTarget::name);
  if (target == fuzz_targets().end()) std::abort();
  target->run({bytes, size});
  return 0;
}
