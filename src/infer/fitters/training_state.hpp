#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "runtime/backend.hpp"

namespace cuelbo::detail {

/// The checkpoints' format. Versions 1 and 2 differ only in the generator that shuffles the rows.
inline constexpr int kTrainingVersion = 2;

/// All that training carries from one round to the next.
struct TrainingState {
  std::vector<double> trace;  ///< Before the first round, and after each.
  std::vector<double> best;
  std::vector<double> weights;
  std::vector<double> average;
  std::vector<double> mean;    ///< Adam's first moment.
  std::vector<double> square;  ///< Adam's second moment.
  Index age = 0;               ///< Steps since the moments were zero.
  double best_value = 0;
  double last_gain = 0;  ///< The value when it last rose by the tolerance.
  int idle = 0;          ///< Rounds since the last gain.
  int plateaus = 0;
  int divergences = 0;
  int version = kTrainingVersion;  ///< Training keeps the one that it began with.
};

/// What a checkpoint says of the training that wrote it.
struct TrainingOrigin {
  int version = kTrainingVersion;
  std::optional<Device> device{};  ///< Unset until it holds some training, or if it does not say.
};

/// A versioned JSON file, whose numbers read back to the bit.
void save_training(const std::filesystem::path& path, std::uint64_t fingerprint, Device device,
                   const TrainingState& state);
/// The defaults, if there is no file or it cannot be read.
TrainingOrigin training_origin(const std::filesystem::path& path);
/// Nothing if there is no such file. Refuses one that is damaged or is of another job.
std::optional<TrainingState> load_training(const std::filesystem::path& path,
                                           std::uint64_t fingerprint, std::size_t weights);

}  // namespace cuelbo::detail
