// Every tile size and launch shape of the CUDA kernels. They are set from register and
// shared-memory budgets for sm_80 and sm_90; none has been timed on a GPU.
#pragma once

#include "math/number.hpp"

namespace cuelbo::kernels::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;

/// The widest items that one thread, or one warp, reduces. Wider ones get a block.
inline constexpr Index kThreadTeamWidth = 16;
inline constexpr Index kWarpTeamWidth = 1024;

/// Tiled products: 16 x 16 threads, each with 4 columns, and 16 steps of depth staged at a time.
inline constexpr int kTileSide = 16;
inline constexpr int kThreadColumns = 4;
inline constexpr int kTileColumns = kTileSide * kThreadColumns;
inline constexpr int kTileDepth = 16;

/// Rows per thread in the wide regression's tile, whose slopes then take 32 KiB of shared memory.
template <class Real>
inline constexpr int kWideThreadRows = sizeof(Real) == 4 ? 8 : 4;

/// Up to this many features, a draw's coefficients and gradient both fit in registers.
inline constexpr Index kNarrowFeatures = 32;
inline constexpr int kNarrowThreads = 128;
inline constexpr int kNarrowTileRows = 64;
/// Draws per thread. Two halve the shared loads per term, where the registers allow it.
template <class Real>
inline constexpr int kNarrowThreadDraws = sizeof(Real) == 4 ? 2 : 1;
/// The gradient is folded into double after this many tiles.
inline constexpr int kNarrowFoldTiles = 8;

/// Rows are split until there are about this many blocks for each multiprocessor.
inline constexpr Index kBlocksPerMultiprocessor = 8;
inline constexpr Index kMinSplitRows = 128;

/// A traced model's block has up to this many warps, each with this many positions at least,
inline constexpr Index kTracedWarps = 8;
inline constexpr Index kTracedWarpRows = 16;
/// which it adds up in the working precision in runs of at most this many.
inline constexpr Index kTracedRunRows = 64;
/// All blocks together keep about this much memory, and one block this many rows of adjoints.
inline constexpr Index kTracedScratchBytes = Index{1} << 28;
inline constexpr Index kTracedAdjointRows = Index{1} << 13;

/// A block's values, then each warp's adjoints.
CUELBO_INLINE constexpr Index traced_slab_doubles(Index rows, Index warps, bool differentiates) {
  return rows * kWarp * (differentiates ? 1 + warps : 1);
}

/// A sweep's blocks are small, as their warps finish at different times.
inline constexpr int kSweepThreads = 128;
inline constexpr Index kSweepWarpsPerMultiprocessor = 32;

/// A chunk of draws is about this many numbers per batch, so that a few batches stay in L2.
inline constexpr Index kChunkNumbers = Index{1} << 21;
inline constexpr Index kMaxChunkDraws = Index{1} << 18;

}  // namespace cuelbo::kernels::cuda
