#include "base/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

/// Until its folder is synced, a crash can undo a rename. A folder that cannot be opened for
/// reading, or a file system that cannot sync one, offers nothing more.
bool sync_folder_of(const std::filesystem::path& file) {
  const int folder = open((file.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return true;
  const int failure = fsync(folder) == 0 ? 0 : errno;
  close(folder);
  errno = failure;
  return failure == 0 || failure == EINVAL || failure == ENOTSUP;
}

}  // namespace

void write_atomically(const std::filesystem::path& path, std::string_view contents) {
  write_atomically(path, [contents](const Append& append) { append(contents); });
}

void write_atomically(const std::filesystem::path& path,
                      const std::function<void(const Append&)>& produce) {
  namespace fs = std::filesystem;
  const auto failure = [&](int code) {
    return fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(code));
  };
  std::error_code ignored;
  // A rename would replace a link, a device or a pipe rather than write to it.
  const fs::file_status status = fs::status(path, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    throw InputError(fmt::format("cannot write {}: it is not an ordinary file", path.string()));
  }
  const fs::path target = fs::exists(status) ? fs::canonical(path) : path;
  const std::string draft = fmt::format("{}.{:08x}.tmp", target.string(), std::random_device()());

  std::FILE* file = std::fopen(draft.c_str(), "wbx");
  if (file == nullptr) throw InputError(failure(errno));
  if (fs::exists(status)) fs::permissions(draft, status.permissions(), ignored);
  const auto require = [&](bool succeeded) {
    if (!succeeded) throw Error(failure(errno));
  };
  try {
    produce([&](std::string_view piece) {
      require(std::fwrite(piece.data(), 1, piece.size(), file) == piece.size());
    });
    require(std::fflush(file) == 0 && fsync(fileno(file)) == 0);
    require(std::fclose(std::exchange(file, nullptr)) == 0);
    require(std::rename(draft.c_str(), target.c_str()) == 0);
    require(sync_folder_of(target));
  } catch (...) {
    if (file != nullptr) std::fclose(file);
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace cuelbo::detail
