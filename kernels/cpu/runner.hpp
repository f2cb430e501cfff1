#pragma once

#include "stages/stage.hpp"

namespace cuelbo::kernels::cpu {

/// Runs stages with packs of `Bytes` bytes. runner.cpp is compiled once for each width, with the
/// instruction set that suits it.
template <int Bytes>
struct Runner {
  static void run(const Stage& stage, bool single_precision, int threads);
};

/// The same, from latent.cpp.
template <int Bytes>
struct LatentRunner {
  static void run(const LatentStage& stage, int threads);
};

/// The same, from neural.cpp.
template <int Bytes>
struct NeuralRunner {
  static void run(const NeuralStage& stage, bool single_precision, int threads);
};

/// The regression kernel gives each task this many draws of one split of the rows.
inline constexpr Index kTaskDraws = 128;

/// With fewer draws than this, a network's stage is faster on one core than passed between two,
/// unless it is a product of this many terms.
inline constexpr Index kThreadedDraws = 512;
inline constexpr Index kThreadedTerms = Index{1} << 23;

}  // namespace cuelbo::kernels::cpu
