#pragma once

namespace cuelbo::test {

struct TileProduct {
  double left[16][8];
  double right[8][8];
  double result[16][8];
  int architecture;
};

/// Returns whether CUDA succeeded.
bool multiply_as_ampere(TileProduct& product);

}  // namespace cuelbo::test
