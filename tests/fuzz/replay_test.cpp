#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "fuzz/targets.hpp"
#include "support/stored_jobs.hpp"

namespace cuelbo::test {
namespace {

// Each case's name starts with what must become of it: "accepted" or "refused".
TEST(Fuzzing, CasesEndAsTheirNamesSay) {
  for (const FuzzTarget& target : fuzz_targets()) {
    int cases = 0;
    for (const auto& file :
         std::filesystem::directory_iterator(test_file("fuzz/cases") / target.name)) {
      std::ostringstream bytes;
      bytes << std::ifstream(file.path(), std::ios::binary).rdbuf();
      SCOPED_TRACE(file.path().string());
      EXPECT_EQ(target.run(bytes.str()), file.path().filename().string().starts_with("accepted"));
      ++cases;
    }
    EXPECT_GT(cases, 0) << target.name;
  }
}

}  // namespace
}  // namespace cuelbo::test
