// Training checkpoints. Any change to their keys must keep old files loading.
#include "infer/fitters/training_state.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fstream>

#include "base/atomic_file.hpp"
#include "base/require.hpp"
#include "base/stored_json.hpp"
#include "cuelbo/names.hpp"

namespace cuelbo::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainingState, trace, best, weights, average, mean, square, age,
                                   best_value, last_gain, idle, plateaus, divergences)

namespace {

constexpr StoredFormat kTrainingFormat{"cuelbo training", kTrainingVersion, "training checkpoint"};

}  // namespace

void save_training(const std::filesystem::path& path, std::uint64_t fingerprint, Device device,
                   const TrainingState& state) {
  nlohmann::json json = state;
  json.update({{"kind", kTrainingFormat.kind}, {"version", state.version}, {"job", fingerprint}});
  if (state.trace.size() > 1) json["device"] = name(device);
  write_atomically(path, json.dump() + "\n");
}

TrainingOrigin training_origin(const std::filesystem::path& path) try {
  if (path.empty()) return {};
  return load_stored<nlohmann::json>(path, kTrainingFormat, [](const nlohmann::json& json) {
    TrainingOrigin origin{.version = read_count<int>(json, "version")};
    if (json.contains("device"))
      origin.device = json["device"] == name(Device::cuda) ? Device::cuda : Device::cpu;
    return origin;
  });
} catch (const InputError&) {
  return {};  // load_training says what is wrong
}

std::optional<TrainingState> load_training(const std::filesystem::path& path,
                                           std::uint64_t fingerprint, std::size_t weights) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return {};
  return load_stored<nlohmann::json>(path, kTrainingFormat, [&](const nlohmann::json& json) {
    if (json.at("job") != fingerprint) {
      throw InputError(
          "it is of other data, another model or other options; name another file, or delete it");
    }
    for (const char* key : {"age", "idle", "plateaus", "divergences"})
      require_between<Index>(key, read_count(json, key), 0, 1'000'000'000);
    TrainingState s = json;
    s.version = read_count<int>(json, "version");
    for (const auto* part : {&s.best, &s.weights, &s.average, &s.mean, &s.square}) {
      if (part->size() != weights)
        throw InputError("it is damaged: its weights do not suit the network");
    }
    if (s.trace.empty()) throw InputError("it is damaged: its trace is empty");
    return s;
  });
}

}  // namespace cuelbo::detail
