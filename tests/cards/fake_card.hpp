// Makes a simulated GPU act as real ones do, as NVIDIA's documents describe them.
#pragma once

#include <set>
#include <string>

namespace cuelbo::test {

struct FakeCard {
  std::set<int> busy{};  ///< Held by another process, in exclusive mode.
  std::set<int> too_old{};
  int single_to_double = 2;
  int shared_bytes = 0;     ///< If not 0, the most that a block can have.
  int driver_version = 0;   ///< If not 0, in place of the toolkit's.
  int runtime_version = 0;  ///< Likewise.

  std::set<int> started{};         ///< The GPUs on which a call has made a context.
  int waits = 0;                   ///< Calls that may wait for a stream.
  unsigned most_shared_bytes = 0;  ///< In any launch.
  std::string loaded{};            ///< The first bytes of the last code that was loaded.
};

__attribute__((visibility("default"))) FakeCard& fake_card();

}  // namespace cuelbo::test
