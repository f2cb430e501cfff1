// The file is one line of JSON, then the records. docs/file-formats.md has the details.
#include "parallel/checkpoint.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/atomic_file.hpp"
#include "cuelbo/names.hpp"

namespace cuelbo::detail {
namespace {

constexpr const char* kKind = "cuelbo checkpoint";
constexpr int kVersion = 1;

std::uint32_t checksum(std::string_view first, std::string_view second = {}) {
  uLong crc = 0;
  for (const std::string_view part : {first, second}) {
    // A null pointer would start it again.
    if (!part.empty()) crc = crc32_z(crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  return static_cast<std::uint32_t>(crc);
}

std::string hexadecimal(std::uint64_t identity) { return fmt::format("{:016x}", identity); }

/// Not an object, unless the file starts as a checkpoint does.
nlohmann::json read_header(std::istream& file) {
  std::array<char, 512> line{};
  file.getline(line.data(), line.size());
  auto header = nlohmann::json::parse(line.data(), nullptr, false);
  return file.good() && header.is_object() && header["kind"] == kKind ? header : nlohmann::json();
}

CheckpointOrigin origin_of(nlohmann::json& header, std::span<const std::uint64_t> candidates) {
  CheckpointOrigin origin;
  // Release 1.0.0 wrote no device, but the identity shows it.
  origin.is_first_release = !header["device"].is_string();
  bool on_gpu = header["device"] == name(Device::cuda);
  for (const std::uint64_t inputs : candidates) {
    for (const Device device : {Device::cpu, Device::cuda}) {
      for (const Precision precision : {Precision::f64, Precision::f32}) {
        const JobIdentity job{.inputs = inputs, .device = device, .precision = precision};
        if (header["identity"] != hexadecimal(job.hash())) continue;
        origin.inputs = inputs;
        on_gpu = device == Device::cuda;
      }
    }
  }
  if (header["bytes"] != 0) origin.device = on_gpu ? Device::cuda : Device::cpu;
  return origin;
}

}  // namespace

Checkpoint::Checkpoint(std::string records, std::filesystem::path path, const JobIdentity& job,
                       double seconds)
    : earlier_(std::move(records)),
      path_(std::move(path)),
      job_(job),
      interval_(seconds),
      due_(Clock::now() + interval_) {
  for_each_record(earlier_, [&](std::uint64_t tag, std::string_view result) {
    found_.push_back(
        {tag, static_cast<std::size_t>(result.data() - earlier_.data()), result.size()});
  });
  std::ranges::sort(found_, {}, &Entry::tag);
  // A first save shows at once whether the file can be written.
  if (earlier_.empty()) save();
  saved_ = 0;
}

CheckpointOrigin Checkpoint::origin(const std::filesystem::path& path,
                                    std::span<const std::uint64_t> candidates) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return {};
  std::ifstream file(path, std::ios::binary);
  nlohmann::json header = read_header(file);
  return header.is_object() ? origin_of(header, candidates) : CheckpointOrigin{};
}

std::string Checkpoint::read(const std::filesystem::path& path, const JobIdentity& job) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return {};
  const auto refuse_unless = [&](bool sound, std::string_view reason) {
    if (sound) return;
    throw InputError(fmt::format(
        "cannot resume from {}: {}. It is left as it is; name another file, or delete it",
        path.string(), reason));
  };
  refuse_unless(std::filesystem::is_regular_file(path, ignored), "it is not an ordinary file");
  std::ifstream file(path, std::ios::binary);
  refuse_unless(file.good(), "it cannot be read");
  nlohmann::json header = read_header(file);
  refuse_unless(header.is_object(), "it is not a checkpoint");
  refuse_unless(header["version"] == kVersion,
                fmt::format("it has format version {}, and this release reads version {}",
                            header["version"].dump(), kVersion));
  const std::optional<Device> begun = origin_of(header, {&job.inputs, 1}).device;
  if (!begun && header["device"].is_string() && header["device"] != name(job.device)) return {};
  refuse_unless(
      begun.value_or(job.device) == job.device,
      fmt::format("it was begun on the {0} device, and resumes only with device {0} or auto",
                  name(begun.value_or(job.device))));
  refuse_unless(header["identity"] == hexadecimal(job.hash()),
                header["device"].is_string()
                    ? "it is of other data, models, options, seed or precision"
                    : "it is of other data, models, options, seed or precision, or took as levels "
                      "dates, units or booleans, which must now be put in factor()");
  std::string records(std::filesystem::file_size(path) - static_cast<std::size_t>(file.tellg()),
                      '\0');
  file.read(records.data(), static_cast<std::streamsize>(records.size()));
  refuse_unless(
      file.good() && header["bytes"] == records.size() && header["crc32"] == checksum(records),
      "it is damaged");
  return records;
}

std::optional<std::string_view> Checkpoint::find(std::uint64_t tag) const {
  const auto entry = std::ranges::lower_bound(found_, tag, {}, &Entry::tag);
  if (entry == found_.end() || entry->tag != tag) return std::nullopt;
  return std::string_view(earlier_).substr(entry->offset, entry->length);
}

void Checkpoint::save() {
  if (!saves() || saved_ == added_.size()) return;
  const Clock::time_point start = Clock::now();
  const nlohmann::ordered_json header{{"kind", kKind},
                                      {"version", kVersion},
                                      {"identity", hexadecimal(job_.hash())},
                                      {"device", name(job_.device)},
                                      {"bytes", earlier_.size() + added_.size()},
                                      {"crc32", checksum(earlier_, added_)}};
  write_atomically(path_, [&](const Append& append) {
    append(header.dump() + "\n");
    append(earlier_);
    append(added_);
  });
  saved_ = added_.size();
  // However large the file grows, saving takes at most a tenth of the time.
  due_ =
      Clock::now() + std::max<std::chrono::duration<double>>(interval_, 9 * (Clock::now() - start));
}

void Checkpoint::save_if_due() {
  if (Clock::now() >= due_) save();
}

}  // namespace cuelbo::detail
