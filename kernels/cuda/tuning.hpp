// Every tile size and launch shape of the CUDA kernels. They are set from register and
// shared-memory budgets for sm_80 and sm_90; none has been timed on a GPU. `cuelbo_tune` times the
// candidates for the regression kernels, and prints the fastest under these names.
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

/// Up to this many features (8, 16 or 32), a thread keeps whole draws in its registers.
template <class Real>
inline constexpr Index kNarrowFeatures = sizeof(Real) == 4 ? 32 : 16;
inline constexpr int kNarrowTileRows = 64;
/// Draws per thread. Two halve the shared loads per term, where the registers allow it.
template <class Real>
inline constexpr int kNarrowThreadDraws = sizeof(Real) == 4 ? 2 : 1;
/// The gradient is folded into double after this many tiles.
inline constexpr int kNarrowFoldTiles = 8;

/// Rows in a tile of the tensor-core kernel, which takes the features that the narrow one leaves,
/// as far as its tiles fit in shared memory.
template <class Real>
inline constexpr int kTensorTileRows = sizeof(Real) == 4 ? 32 : 16;

/// A kernel's blocks have up to `block_warps` warps. Rows are split until each multiprocessor has
/// about `resident_warps`, or splits would be shorter than `split_rows`.
struct Spread {
  int block_warps;
  int resident_warps;
  Index split_rows;
};
inline constexpr Spread kNarrowSpread{4, 16, 64};
inline constexpr Spread kTensorSpread{8, 8, 64};
inline constexpr Spread kWideSpread{kBlockThreads / kWarp, 32, 128};

/// A run of launches becomes a CUDA graph once it has been seen this many times. 0 is never.
inline constexpr int kGraphAfterRepeats = 3;

/// A traced model's block has up to this many warps, each with this many positions at least,
inline constexpr Index kTracedWarps = 8;
inline constexpr Index kTracedWarpRows = 16;
/// which it adds up in the working precision in runs of at most this many.
inline constexpr Index kTracedRunRows = 64;
/// A product keeps this many of its coefficients in registers.
inline constexpr Index kTracedHeldDepth = 32;
inline constexpr Index kTracedResidentWarps = 64;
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
