// Matrix products and sums over draws.
#pragma once

#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// out = matrix * in, for a row-major matrix of rows x depth.
struct Multiply {
  Index draws = 0;
  Index rows = 0;
  Index depth = 0;
  Reals matrix;
  bool lower = false;  ///< A promise of zeros above the diagonal, which may then be skipped.
  Batch in;
  Batch out;
};

/// out = diag(scale) * in, plus `base` if that is given. Without `scale`, it copies.
struct ScaleRows : DrawStage {
  Reals scale;
  Batch in;
  Batch out;
  Batch base{};

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    for (Index row = 0; row < rows; ++row) {
      const V scaled = in.get<V>(row, draw) * (scale ? scale.as<ScalarOf<V>>()[row] : 1);
      out.set(row, draw, base ? base.get<V>(row, draw) + scaled : scaled);
    }
  }
};

/// Adds left * right^T to a row-major matrix in double. The draws are shared out among `slots`
/// copies of that matrix, which the host adds up at the end.
struct OuterSum {
  Index draws = 0;
  Index rows = 0;
  Index columns = 0;
  Batch left;
  Batch right;
  bool lower = false;  ///< Entries above the diagonal are not wanted, and may be skipped.
  Index slots = 1;
  double* sums = nullptr;
};

/// Adds each row's sum over draws of `left`, or of `left * right`, to sums[slot][row].
struct RowSum : TeamStage {
  Index draws = 0;
  Index rows = 0;
  Batch left;
  Batch right;  ///< Optional.
  double* sums = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const Share share = share_of(item / rows, width, draws);
    const Real* a = left.row<Real>(item % rows) + share.first;
    double sum = 0;
    if (right) {
      const Real* b = right.row<Real>(item % rows) + share.first;
      sum = team.sum(share.count, [&](auto at) { return at(a) * at(b); });
    } else {
      sum = team.sum(share.count, [&](auto at) { return at(a); });
    }
    if (team.leads()) sums[item] += sum;
  }
};

}  // namespace cuelbo::kernels
