#include "runtime/architectures.hpp"

#include <gtest/gtest.h>

namespace cuelbo::test {
namespace {

using detail::has_code_for;

TEST(Architectures, MachineCodeServesLaterCardsOfItsMajorVersion) {
  EXPECT_TRUE(has_code_for("80-real", 89, false));
  EXPECT_FALSE(has_code_for("86-real", 80, true));
  EXPECT_FALSE(has_code_for("80-real,100-real", 90, true));
  EXPECT_FALSE(has_code_for("100-real", 120, true));
}

TEST(Architectures, PtxServesEveryLaterCardIfTheDriverIsNewEnough) {
  EXPECT_TRUE(has_code_for("80-real,90", 120, true));
  EXPECT_FALSE(has_code_for("80-real,90", 120, false));
  EXPECT_FALSE(has_code_for("90-virtual", 90, false));
  EXPECT_FALSE(has_code_for("90", 80, true));
  EXPECT_TRUE(has_code_for("native", 80, false));
}

}  // namespace
}  // namespace cuelbo::test
