#include "kernels/cuda_ampere.hpp"

#include "support/platforms.hpp"

namespace cuelbo::test {
namespace {

TEST(AmpereTensorCores, MultiplyInDouble_cuda) {
  require_gpu();
  if (IsSkipped() || HasFailure()) return;
  TileProduct p{};
  for (int j = 0; j < 8; ++j) {
    for (int i = 0; i < 16; ++i) p.left[i][j] = (i * 37 + j * j * 11) % 101 - 50;
    for (int i = 0; i < 8; ++i) p.right[i][j] = (i * i * 29 + j * 53) % 97 - 48;
  }
  ASSERT_TRUE(multiply_as_ampere(p));
  EXPECT_EQ(p.architecture, 800);
  for (int i = 0; i < 16; ++i) {
    for (int j = 0; j < 8; ++j) {
      double truth = 0;
      for (int k = 0; k < 8; ++k) truth += p.left[i][k] * p.right[k][j];
      EXPECT_EQ(p.result[i][j], truth) << i << ", " << j;
    }
  }
}

}  // namespace
}  // namespace cuelbo::test
