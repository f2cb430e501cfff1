#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "base/records.hpp"
#include "cuelbo/context.hpp"

namespace cuelbo::detail {

/// All that decides a job's bits.
struct JobIdentity {
  std::uint64_t inputs = 0;
  Device device = Device::cpu;
  Precision precision = Precision::f64;

  [[nodiscard]] std::uint64_t hash() const {
    return Hash()
        .add(inputs)
        .add(device == Device::cuda ? 1 : 0)
        .add(precision == Precision::f32 ? 1 : 0)
        .value();
  }
};

/// What a file's header says of the job that wrote it.
struct CheckpointOrigin {
  std::optional<std::uint64_t> inputs;  ///< The one of the candidates that it is of.
  std::optional<Device> device;         ///< Unset until it has records.
  bool is_first_release = false;
};

/// Finished results, each under a tag that says what it is of. A resumed run goes through the same
/// steps and finds some already done, so it ends with the same bits.
class Checkpoint {
 public:
  /// Keeps nothing.
  Checkpoint() = default;
  /// `records` are from an earlier run.
  Checkpoint(std::string records, std::filesystem::path path, const JobIdentity& job,
             double seconds);

  /// A file's records, or none if there is no file. Refuses one that is damaged or of another job.
  static std::string read(const std::filesystem::path& path, const JobIdentity& job);
  /// Tries each candidate for JobIdentity::inputs on every device and in every precision.
  static CheckpointOrigin origin(const std::filesystem::path& path,
                                 std::span<const std::uint64_t> candidates);

  [[nodiscard]] bool has_records() const { return !found_.empty(); }
  [[nodiscard]] bool saves() const { return !path_.empty(); }
  [[nodiscard]] std::optional<std::string_view> find(std::uint64_t tag) const;
  void add(std::string_view records) { added_ += records; }

  /// Unless nothing is new.
  void save();
  void save_if_due();

 private:
  using Clock = std::chrono::steady_clock;
  struct Entry {
    std::uint64_t tag;
    std::size_t offset;
    std::size_t length;
  };

  std::string earlier_;
  std::vector<Entry> found_;
  std::string added_;
  std::optional<std::size_t> saved_;
  std::filesystem::path path_;
  JobIdentity job_;
  std::chrono::duration<double> interval_{};
  std::chrono::time_point<Clock, std::chrono::duration<double>> due_;
};

}  // namespace cuelbo::detail
